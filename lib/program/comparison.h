/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A filter that is one integer comparison, as arithmetic with no branch: whatever the operator,
 * size and sign, the values that pass form one range of the numbers modulo 2^64.
 */
#ifndef WISP_PROGRAM_COMPARISON_H
#define WISP_PROGRAM_COMPARISON_H

#include "program/program.h"

/* In place of a slot's index. */
#define WISP_COMPARE_NOTHING 0xff
#define WISP_COMPARE_TID 0xfe
#define WISP_COMPARE_CPU 0xfd

struct wisp_comparison {
	u64 mask;
	u64 sign;
	u64 low;
	u64 span;
	u32 slot;
};

/* For a verified @filter whose input is @slot_count slots. Any other is WISP_COMPARE_NOTHING. */
void wisp_comparison_from(struct wisp_comparison *comparison, const struct wisp_program *filter,
			  u32 slot_count);

static __always_inline bool wisp_comparison_holds(const struct wisp_comparison *comparison,
						  u64 value)
{
	return ((value & comparison->mask) ^ comparison->sign) - comparison->low <=
	       comparison->span;
}

#endif
