// SPDX-License-Identifier: GPL-2.0-only
/* Fires events, as fast as possible or one at a time. */
#include <linux/irqflags.h>
#include <linux/kernel.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/uaccess.h>

#include "loop.h"

#define CREATE_TRACE_POINTS
#include "payload.h"

static const u8 payload[WISP_BENCH_MAX_PAYLOAD] __aligned(8) = { 'w', 'i', 's', 'p' };

/* kfree() fires its tracepoint, then ignores any pointer up to ZERO_SIZE_PTR. */
static __always_inline void free_nothing(unsigned long address)
{
	OPTIMIZER_HIDE_VAR(address);
	kfree((void *)address);
}

static __always_inline void fire(enum wisp_bench_event event)
{
	switch (event) {
	case WISP_BENCH_KFREE_NULL:
		free_nothing(0);
		break;
	case WISP_BENCH_KFREE_ONE:
		free_nothing(1);
		break;
	case WISP_BENCH_PAYLOAD_4:
		trace_wisp_payload_4(payload);
		break;
	case WISP_BENCH_PAYLOAD_16:
		trace_wisp_payload_16(payload);
		break;
	case WISP_BENCH_PAYLOAD_64:
		trace_wisp_payload_64(payload);
		break;
	case WISP_BENCH_PAYLOAD_256:
		trace_wisp_payload_256(payload);
		break;
	}
}

/* Interrupts come back on between hits, so a tracer's deferred work runs, but is not timed. */
static int time_each_hit(enum wisp_bench_event event, u32 hits, u32 __user *times)
{
	while (hits--) {
		u64 start, time;

		local_irq_disable();
		start = ktime_get_ns();
		fire(event);
		time = ktime_get_ns() - start;
		local_irq_enable();
		if (put_user(min_t(u64, time, U32_MAX), times++))
			return -EFAULT;
		cond_resched();
	}
	return 0;
}

int wisp_bench_loop(const struct wisp_bench_loop *loop)
{
	u32 event = loop->event, hits = loop->hits;

	if (event > WISP_BENCH_PAYLOAD_256 || hits > WISP_BENCH_MAX_HITS)
		return -EINVAL;
	if (loop->times)
		return time_each_hit(event, hits, u64_to_user_ptr(loop->times));
	while (hits--) {
		fire(event);
		/* The time by which a preemption is late is charged to the next task, not ours. */
		cond_resched();
	}
	return 0;
}
