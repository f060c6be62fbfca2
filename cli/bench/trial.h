/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A trial is one run of one workload under one tracer. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "util/base.h"

/* What all trials share. */
struct bench_setup {
	u64 buffer_size; /* for each CPU; a power of two */
	u64 events; /* about how many a workload fires */
	int device; /* /dev/wisp_bench */
	const char *folder; /* for the tracers' output; emptied after each trial */
};

enum percentile {
	P50,
	P99,
	P999,
	P100,
	PERCENTILE_COUNT
};

/* Times are in nanoseconds. */
struct measurement {
	/* From the workload */
	u64 hits; /* events in the timed part */
	u64 expected; /* the output must have at least this many */
	u64 cpu_time; /* of the timed part */
	u64 elapsed;
	u32 percentiles[PERCENTILE_COUNT];

	/* From the tracer */
	u64 recorded;
	u64 lost;
	u64 bytes;
	u64 recorder_time; /* CPU time, from the workload's start until the output is complete */
};

struct trial {
	const struct bench_setup *setup;
	const struct workload *workload;
	const struct tracer *tracer;
	bool live; /* a reader drains the buffers while the workload runs */
	u64 rate; /* events a second that a paced workload aims at; 0 for no limit */

	struct measurement measured;
	char failure[256];
};

/* Leaves nothing set up, whatever happens. If it fails, @trial->failure says why. */
int trial_run(struct trial *trial);

/* Keeps the first reason that it is given. Returns -EIO. */
__printf(2, 3) int trial_fail(struct trial *trial, const char *format, ...);

/* A name in the trial's folder, to be freed. */
char *trial_path(const struct trial *trial, const char *name);

#endif
