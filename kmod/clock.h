/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef WISP_CLOCK_H
#define WISP_CLOCK_H

#include <linux/ktime.h>

/* The counter that user space can read too. */
#if defined(CONFIG_X86_64)
#include <asm/tsc.h>
#define wisp_counter() rdtsc()
#elif defined(CONFIG_ARM64)
#include <clocksource/arm_arch_timer.h>
#define wisp_counter() arch_timer_read_counter()
#else
#error "wisp's module runs on x86-64 and arm64"
#endif

static __always_inline u64 wisp_clock(bool monotonic)
{
	return monotonic ? ktime_get_mono_fast_ns() : wisp_counter();
}

#endif
