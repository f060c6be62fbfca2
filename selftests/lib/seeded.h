/* SPDX-License-Identifier: GPL-2.0-only */
/* Random numbers that are the same in every run. */
#ifndef SELFTESTS_SEEDED_H
#define SELFTESTS_SEEDED_H

#include "util/base.h"

/* SplitMix64 */
static inline u64 seeded_next(u64 *state)
{
	u64 mixed = *state += 0x9e3779b97f4a7c15ULL;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ULL;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL;
	return mixed ^ mixed >> 31;
}

static inline u64 seeded_below(u64 *state, u64 limit)
{
	return seeded_next(state) % limit;
}

#define seeded_pick(state, array) ((array)[seeded_below(state, ARRAY_SIZE(array))])

/* Often near a power of two or its negative, where arithmetic goes wrong. */
static inline u64 seeded_edge(u64 *state)
{
	u64 near = (1ULL << seeded_below(state, 64)) + seeded_below(state, 5) - 2;

	switch (seeded_below(state, 4)) {
	case 0:
		return seeded_next(state);
	case 1:
		return -near;
	default:
		return near;
	}
}

#endif
