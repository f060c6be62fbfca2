/* SPDX-License-Identifier: GPL-2.0-only */
/* The loops that are timed, each compiled once for every tracer. */
#ifndef BENCH_LOOPS_H
#define BENCH_LOOPS_H

#include <stdint.h>

enum peer {
	EMPTY,
	BARE,
	WISP,
	LTTNG,
	PEERS
};
enum loop {
	TIGHT,
	ARITHMETIC,
	FORWARDING,
	LOOPS
};

/* Runs @count iterations, which fire one event each in the tight loop and two in the others. */
extern void (*const loops[LOOPS][PEERS])(uint32_t count);
/* Fires @count events, and gives the ticks that each took. */
extern void (*const timed_loops[PEERS])(uint32_t count, uint32_t *ticks);

void build_routes(void);
void make_bare_ring(void);

#endif
