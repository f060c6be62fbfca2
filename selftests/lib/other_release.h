/* SPDX-License-Identifier: GPL-2.0-only */
/* Included ahead of a source file, to make a tool that claims to be of another release. */
#include <wisp/netlink.h>
#include <wisp/release.h>

enum {
	TRUE_ABI_VERSION = WISP_ABI_VERSION
};

#undef WISP_ABI_VERSION
#undef WISP_RELEASE

#ifdef RELEASE_newer
#define WISP_ABI_VERSION (TRUE_ABI_VERSION + 1)
#define WISP_RELEASE "99.0"
#else
#define WISP_ABI_VERSION (TRUE_ABI_VERSION - 1)
#define WISP_RELEASE "0.0.1"
#endif
