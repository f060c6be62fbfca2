/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What is traced. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <wisp/bench.h>

#include "bench/trial.h"

enum measure {
	MEASURE_COST, /* CPU time added to each event */
	MEASURE_DISTRIBUTION, /* the time of each hit */
	MEASURE_RATE, /* the most events a second with none lost */
};

struct workload {
	const char *name;
	const char *summary;
	int (*run)(struct trial *trial);
	enum measure measure;
	bool on_request; /* not run by default */
	bool wisp_only;
	bool application; /* the events are those that wisp's defaults come closest to */

	const char *const *events; /* "system:name"; ends with NULL */
	const char *direct; /* the same for wisp's direct capture, if it has such a form */
	const char *filter; /* rejects the timed hits; "$PID" in it is this process */
	u32 scope_tasks; /* processes in wisp's task filter, this one among them */

	enum wisp_bench_event loop; /* what a kernel loop fires */
	u32 weight; /* large events: it fires this many times fewer, to fit the same buffer */
};

/* Ends with a zeroed one. */
extern const struct workload workloads[];

/* The filter as a tracer takes it, to be freed. */
char *workload_filter(const struct workload *workload);

#define for_each_event(event, workload) \
	for (const char *const *event = (workload)->events; *event; event++)

/* The part of "system:name" after the colon. */
static inline const char *tracepoint_name(const char *event)
{
	return strchr(event, ':') + 1;
}

#endif
