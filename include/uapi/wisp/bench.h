/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/* What `wisp bench` asks of wisp_bench.ko. Opening the device needs CAP_SYS_ADMIN. */
#ifndef _UAPI_WISP_BENCH_H
#define _UAPI_WISP_BENCH_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define WISP_BENCH_NAME "wisp_bench"

/* A call is short, so that the scheduler and signals get their turn between two of them. */
#define WISP_BENCH_MAX_HITS 4096

enum wisp_bench_event {
	WISP_BENCH_KFREE_NULL, /* kmem:kfree, with ptr 0 */
	WISP_BENCH_KFREE_ONE, /* the same, with ptr 1 */
	WISP_BENCH_PAYLOAD_4, /* wisp_bench:wisp_payload_4 */
	WISP_BENCH_PAYLOAD_16,
	WISP_BENCH_PAYLOAD_64,
	WISP_BENCH_PAYLOAD_256,
};

struct wisp_bench_loop {
	__u32 event; /* enum wisp_bench_event */
	__u32 hits;
	/* 0, or the address of a __u32 for each hit: its nanoseconds, with interrupts off. */
	__u64 times;
};

#define WISP_BENCH_IOCTL 0xb9

/* Fires an event in a tight loop. */
#define WISP_BENCH_LOOP _IOW(WISP_BENCH_IOCTL, 0xf0, struct wisp_bench_loop)

struct wisp_bench_tracepoint {
	char name[32]; /* with no system */
};

/* Attaches the bare store to a tracepoint, until the file is closed. EBUSY if another has it. */
#define WISP_BENCH_ATTACH _IOW(WISP_BENCH_IOCTL, 0xf1, struct wisp_bench_tracepoint)

struct wisp_bench_totals {
	__u64 hits;
};

/* Counts what the bare store has written since the module was loaded. */
#define WISP_BENCH_COUNT _IOR(WISP_BENCH_IOCTL, 0xf2, struct wisp_bench_totals)

#endif
