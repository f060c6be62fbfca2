/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Sets of events with a name, such as @latency. */
#ifndef EVENTS_SETS_H
#define EVENTS_SETS_H

#include "util/base.h"

#define MEMBER_ALL_TASKS 0x1U /* it explains waits, so it is recorded whatever the scope */
#define MEMBER_ONLY_COMPILED 0x2U /* not worth the bridge's cost */

/* Those that a kernel lacks are passed over in silence. */
struct set_member {
	const char *events; /* as after -e */
	u32 flags;
};

/* Ends with a zeroed member. NULL if there is no such set. */
const struct set_member *event_set_find(const char *name);

#endif
