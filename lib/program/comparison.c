// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "program/comparison.h"

static u32 slot_of(const struct wisp_insn *load, u32 slot_count)
{
	if (load->op == WISP_OP_LOAD_TID)
		return WISP_COMPARE_TID;
	if (load->op == WISP_OP_LOAD_CPU)
		return WISP_COMPARE_CPU;
	if (load->op == WISP_OP_LOAD_INPUT && load->operand % 8 == 0 &&
	    load->operand / 8 < slot_count)
		return load->operand / 8;
	return WISP_COMPARE_NOTHING;
}

/* Sets a range of extended values. Returns whether the test holds inside it, or outside. */
static bool set_range(struct wisp_comparison *comparison, const struct wisp_insn *test)
{
	u64 least = test->flags & WISP_INSN_SIGNED ? 1ULL << 63 : 0;

	switch (test->op) {
	case WISP_OP_TEST_EQUAL:
		comparison->low = test->operand;
		return true;
	case WISP_OP_TEST_GREATER:
		comparison->low = least;
		comparison->span = test->operand - least;
		return false;
	case WISP_OP_TEST_LESS:
		comparison->low = test->operand;
		comparison->span = least - 1 - test->operand;
		return false;
	default:
		/* The bits above a signed value are all its sign bit. */
		comparison->mask = (comparison->mask & test->operand) |
				   (test->operand & ~comparison->mask ? comparison->sign : 0);
		comparison->sign = 0;
		return false;
	}
}

void wisp_comparison_from(struct wisp_comparison *comparison, const struct wisp_program *filter,
			  u32 slot_count)
{
	const struct wisp_insn *load = filter->insns, *test, *if_true, *if_false;
	bool inside;

	*comparison = (struct wisp_comparison){ .mask = ~0ULL, .slot = WISP_COMPARE_NOTHING };
	if (filter->insn_count != 4)
		return;
	test = load + 1;
	if (test->op < WISP_OP_TEST_EQUAL || test->op > WISP_OP_TEST_BITS)
		return;
	if_true = test + 1 + test->if_true;
	if_false = test + 1 + test->if_false;
	if (if_true->op < WISP_OP_ACCEPT || if_false->op < WISP_OP_ACCEPT ||
	    if_true->op == if_false->op)
		return;

	if (load->op == WISP_OP_LOAD_INPUT) {
		comparison->mask >>= 64 - 8 * load->size;
		if (load->flags & WISP_INSN_SIGNED)
			comparison->sign = 1ULL << (8 * load->size - 1);
	}
	inside = set_range(comparison, test) ^ !!(test->flags & WISP_INSN_NEGATE) ^
		 (if_true->op == WISP_OP_REJECT);
	/* (value ^ sign) - sign extends the sign. */
	comparison->low += comparison->sign;
	if (!inside && comparison->span == ~0ULL) {
		/* Nothing passes: 0 is never 1. */
		*comparison = (struct wisp_comparison){ .low = 1 };
	} else if (!inside) {
		comparison->low += comparison->span + 1;
		comparison->span = ~comparison->span - 1;
	}
	comparison->slot = slot_of(load, slot_count);
}
