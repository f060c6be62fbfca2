/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The addresses that need no more work. A zeroed set is empty. */
#ifndef SYMBOLS_RANGES_H
#define SYMBOLS_RANGES_H

#include "util/array.h"

struct address_range {
	u64 start;
	u64 size;
};

struct address_ranges {
	ARRAY(struct address_range) sorted;
};

bool address_ranges_have(const struct address_ranges *ranges, u64 address);
/* A set that has grown too large starts afresh, which costs no more than repeated symbols. */
void address_ranges_add(struct address_ranges *ranges, u64 start, u64 size);
void address_ranges_clear(struct address_ranges *ranges);

#endif
