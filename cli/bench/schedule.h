/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Which trials run, and in what order. */
#ifndef BENCH_SCHEDULE_H
#define BENCH_SCHEDULE_H

#include "bench/results.h"

/* Ends with NULL. */
extern const struct tracer *const tracers[];

/* In each set, bit n stands for item n of its table. */
struct selection {
	u64 workloads;
	u64 tracers;
	u64 readers; /* bit 0: none; bit 1: live */
};

/* Fills @results, which has its setup and its number of rounds. It ends early at Ctrl-C. */
void schedule_run(const struct selection *selection, struct results *results);

#endif
