/* SPDX-License-Identifier: GPL-2.0-only */
/* Events that say who fired them and in what order, and a table of scenarios to choose from. */
#ifndef APP_TICKS_H
#define APP_TICKS_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wisp/wisp.h>

#define CHECK(condition)                                                            \
	do {                                                                        \
		if (!(condition)) {                                                 \
			fprintf(stderr, "line %d: %s: %m\n", __LINE__, #condition); \
			_exit(99);                                                  \
		}                                                                   \
	} while (0)

static inline void ticks(int first, int count)
{
	int pid = getpid(), tid = gettid();

	errno = EDOM;
	for (int seq = first; seq < first + count; seq++)
		WISP_EVENT("tick", "pid", pid, "tid", tid, "seq", seq);
	CHECK(errno == EDOM);
}

struct scenario {
	const char *name;
	void (*run)(int count);
};

/* PROGRAM SCENARIO [COUNT] */
static inline int run_scenario(const struct scenario *scenarios, int argc, char **argv)
{
	for (; argc > 1 && scenarios->name; scenarios++) {
		if (!strcmp(scenarios->name, argv[1])) {
			scenarios->run(argc > 2 ? atoi(argv[2]) : 0);
			return 0;
		}
	}
	return 2;
}

#endif
