/* SPDX-License-Identifier: GPL-2.0-only */
/* A scene with a server on CPU 0 and a helper on CPU 1, and steps that many tests take. */
#ifndef SELFTESTS_SCENE_FIXTURE_H
#define SELFTESTS_SCENE_FIXTURE_H

#include <kselftest_harness.h>

#include "scene.h"

enum {
	SERVER = 101,
	WORKER = 102,
	HELPER = 201,
	THIRD = 301,
	HOG = 401
};

FIXTURE(machine)
{
	struct latency_report *report;
};

static inline struct scene *start_scene(const struct scene_setup *setup)
{
	struct scene *s = scene_new(setup);

	scene_task(s, SERVER, "server");
	scene_task(s, WORKER, "worker");
	scene_task(s, HELPER, "helper");
	scene_task(s, THIRD, "third");
	scene_task(s, HOG, "hog");
	switch_after(s, 1, 0, PREEMPTED, SERVER);
	switch_after(s, 1, 1, PREEMPTED, HELPER);
	after(s, 1, 0, EXIT_READ);
	after(s, 1, 1, EXIT_READ);
	return s;
}

FIXTURE_SETUP(machine)
{
}

FIXTURE_TEARDOWN(machine)
{
	if (self->report)
		latency_report_free(self->report);
}

/* Requests of 50 µs on CPU 0, for the medians. */
static inline void serve_usual(struct scene *s, int count)
{
	while (count--) {
		after(s, US, 0, BEGIN, 0);
		after(s, 50 * US, 0, END);
	}
}

/* Whoever runs on @cpu enters a call and leaves the CPU idle, at once. */
static inline void block_in(struct scene *s, int cpu, enum scene_event call, u64 argument)
{
	after(s, 0, cpu, call, argument);
	switch_after(s, 0, cpu, ASLEEP, 0);
}

/* @tid is woken from CPU @by after @delay, and at once returns from its call on @cpu. */
static inline void wake_after(struct scene *s, u64 delay, int by, u32 tid, int cpu,
			      enum scene_event exit)
{
	after(s, delay, by, WAKING, tid, cpu);
	switch_after(s, 1, cpu, PREEMPTED, tid);
	after(s, 1, cpu, exit);
}

static inline void sleep_on(struct scene *s, int cpu, u64 time)
{
	u32 tid = s->running[cpu];

	block_in(s, cpu, ENTER_SLEEP, 0);
	after(s, time, cpu, TIMER_ENTRY);
	after(s, 0, cpu, WAKING, tid, cpu);
	after(s, 0, cpu, TIMER_EXIT);
	switch_after(s, 0, cpu, PREEMPTED, tid);
	after(s, 0, cpu, EXIT_SLEEP);
}

static inline const struct span *span_called(const struct latency_report *report, const char *name)
{
	array_for_each(span, &report->spans)
		if (!strcmp((*span)->name, name))
			return *span;
	abort();
}

#define analyse(s, options) (self->report = scene_analyse(s, options))
#define slowest_of(s, name) (&span_called(analyse(s, NULL), name)->slowest.items[0])

#endif
