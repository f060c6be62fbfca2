/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The trials of all rounds, and the figures that they come to. */
#ifndef BENCH_RESULTS_H
#define BENCH_RESULTS_H

#include "bench/trial.h"
#include "util/array.h"

struct round {
	struct measurement traced;
	struct measurement idle; /* the same workload with no tracer, in the same round */
};

/* A workload under a tracer, with a live reader or without. */
struct row {
	struct trial plan; /* once it has a failure, it is not run again */
	bool failed; /* it was run, and went wrong */

	ARRAY(struct round) rounds;
};

struct missing {
	const char *name;
	char *reason;
};

struct results {
	const struct bench_setup *setup;
	u32 rounds;

	ARRAY(struct row) rows; /* those of a workload stand together */
	ARRAY(struct missing) missing;
};

/* Medians over the rounds that lost nothing, in nanoseconds; NAN for what is not known. */
struct figures {
	u32 rounds;
	u64 expected, recorded, lost; /* sums over all rounds */
	double cost; /* CPU time added to the workload, for each event */
	double least_cost, most_cost;
	double elapsed_cost; /* the same by the wall clock */
	double added_time; /* for the whole workload */
	double idle_time;
	double bytes; /* for each event */
	double recorder_cost;
	double recorder_time;
	double rate;
	double percentiles[PERCENTILE_COUNT]; /* less the idle median; the maximum is over rounds */
	double ratio; /* of the cost to wisp's; of wisp's rate to this one */
};

void results_figures(const struct results *results, const struct row *row, struct figures *figures);
void results_free(struct results *results);

#endif
