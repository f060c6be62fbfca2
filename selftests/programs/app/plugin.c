// SPDX-License-Identifier: GPL-2.0-only
/* A library that is loaded and unloaded. -DNAME= renames its inner function. */
#include <wisp/wisp.h>

#ifndef NAME
#define NAME inner
#endif

static __attribute__((noinline)) void NAME(int thread)
{
	WISP_EVENT("plugin", "thread", thread);
}

void fire(int thread)
{
	NAME(thread);
}

static __attribute__((constructor)) void loaded(void)
{
	WISP_EVENT("plugin:loaded");
}

static __attribute__((destructor)) void unloading(void)
{
	WISP_EVENT("plugin:unloading");
}
