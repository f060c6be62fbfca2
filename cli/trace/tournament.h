/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Finds the earliest of many things whose times keep changing. Unlike a heap's, the path of an
 * update is known beforehand and has no branch: which of several busy CPUs comes next is as good
 * as random, and a heap would mispredict at each level.
 */
#ifndef TRACE_TOURNAMENT_H
#define TRACE_TOURNAMENT_H

#include "util/array.h"

#define NO_POSITION (~0ULL)

struct contender {
	u64 position; /* NO_POSITION for a free slot */
	u64 order; /* decides a tie */
	void *item;
};

/* Node 1 is the winner, n has 2n and 2n + 1 under it, slots come last. */
struct tournament {
	struct contender *nodes;
	u32 slot_count; /* a power of two */
	ARRAY(u32) free_slots;
};

static inline struct contender *tournament_slot(const struct tournament *tournament, u32 slot)
{
	return &tournament->nodes[tournament->slot_count + slot];
}

static inline void tournament_update(struct tournament *tournament, u32 slot, u64 position)
{
	struct contender *nodes = tournament->nodes;
	size_t node = tournament->slot_count + slot;
	u64 order = nodes[node].order;
	void *item = nodes[node].item;

	nodes[node].position = position;
	for (; node > 1; node /= 2) {
		const struct contender rival = nodes[node ^ 1];
		bool loses = (rival.position < position) |
			     ((rival.position == position) & (rival.order < order));
		u64 mask = -(u64)loses;

		position ^= (position ^ rival.position) & mask;
		order ^= (order ^ rival.order) & mask;
		item = (void *)((size_t)item ^
				(((size_t)item ^ (size_t)rival.item) & (size_t)mask));
		nodes[node / 2] = (struct contender){ position, order, item };
	}
}

static inline const struct contender *tournament_winner(const struct tournament *tournament)
{
	return &tournament->nodes[1];
}

void tournament_init(struct tournament *tournament);
/* Returns the slot of @item, which takes part from its first update. */
u32 tournament_join(struct tournament *tournament, void *item, u64 order);
void tournament_leave(struct tournament *tournament, u32 slot);
void tournament_free(struct tournament *tournament);

#endif
