// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "program/program.h"

#define MAX_INPUT_OFFSET 0xffff

static bool is_integer_size(u32 size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static const char *check_operands(const struct wisp_insn *insn)
{
	if (insn->op < WISP_OP_LOAD_INPUT || insn->op > WISP_OP_EMIT_USER_STRING)
		return "unknown operation";
	if (insn->flags & ~(WISP_INSN_SIGNED | WISP_INSN_NEGATE))
		return "unknown flag";

	switch (insn->op) {
	case WISP_OP_LOAD_INPUT:
	case WISP_OP_EMIT_INPUT:
		if (insn->operand > MAX_INPUT_OFFSET)
			return "offset is too large";
		return is_integer_size(insn->size) ? NULL : "size is not 1, 2, 4 or 8";
	case WISP_OP_LOAD_KERNEL:
		return is_integer_size(insn->size) ? NULL : "size is not 1, 2, 4 or 8";
	case WISP_OP_BITS:
		if (!insn->size || insn->operand > 63 || insn->operand + insn->size > 64)
			return "bit-field does not lie within 64 bits";
		return NULL;
	case WISP_OP_STRING_LOCATED:
	case WISP_OP_STRING_RELATIVE:
		return insn->operand > MAX_INPUT_OFFSET ? "offset is too large" : NULL;
	case WISP_OP_STRING_KERNEL:
	case WISP_OP_STRING_USER:
	case WISP_OP_EMIT_KERNEL_STRING:
	case WISP_OP_EMIT_USER_STRING:
		return insn->operand > WISP_PROGRAM_MAX_STRING ? "string is too long" : NULL;
	default:
		return NULL;
	}
}

static const char *check_instructions(const struct wisp_program *program)
{
	if (program->insn_count > WISP_PROGRAM_MAX_INSNS)
		return "too many instructions";
	if (program->strings_size > WISP_PROGRAM_MAX_STRINGS)
		return "literals are too long";
	if (program->strings_size && program->strings[program->strings_size - 1])
		return "last literal has no NUL";
	for (u32 i = 0; i < program->insn_count; i++) {
		const char *fault = check_operands(&program->insns[i]);

		if (fault)
			return fault;
	}
	return NULL;
}

const char *wisp_filter_verify(const struct wisp_program *filter)
{
	const char *fault = check_instructions(filter);
	size_t compared = 0;

	if (fault)
		return fault;
	if (!filter->insn_count)
		return "filter is empty";
	for (u32 i = 0; i < filter->insn_count; i++) {
		const struct wisp_insn *insn = &filter->insns[i];
		u32 following = filter->insn_count - i - 1;

		if (insn->op >= WISP_OP_EMIT_INPUT)
			return "a filter cannot emit";
		if (insn->op >= WISP_OP_ACCEPT)
			continue;
		if (insn->if_true >= following || insn->if_false >= following)
			return "filter runs past its end";
		if (insn->op < WISP_OP_TEST_STRING)
			continue;
		if (insn->operand >= filter->strings_size)
			return "literal lies outside the pool";
		if (insn->op == WISP_OP_TEST_GLOB &&
		    strlen(filter->strings + insn->operand) > WISP_PROGRAM_MAX_GLOB)
			return "pattern is too long";
		/* Counting each use, not each literal, bounds the time that matching takes. */
		compared += strlen(filter->strings + insn->operand);
		if (compared > WISP_PROGRAM_MAX_STRINGS)
			return "literals are too long";
	}
	return NULL;
}

const char *wisp_capture_verify(const struct wisp_program *capture, struct wisp_capture_size *size)
{
	const char *fault = check_instructions(capture);

	if (fault)
		return fault;
	*size = (struct wisp_capture_size){ .fixed = true };
	for (u32 i = 0; i < capture->insn_count; i++) {
		const struct wisp_insn *insn = &capture->insns[i];

		if (insn->op <= WISP_OP_LOCAL_TID)
			continue;
		if (insn->op < WISP_OP_EMIT_INPUT)
			return "a capture can only load and emit";
		if (insn->op == WISP_OP_EMIT_INPUT) {
			if (!size->fixed)
				return "a value of fixed size follows one that has none";
			size->max += insn->size;
			continue;
		}
		size->fixed = false;
		if (insn->op == WISP_OP_EMIT_PACKED)
			size->max += WISP_PACKED_MAX_SIZE;
		else
			size->max += WISP_COUNTED_HEAD_SIZE + insn->operand;
	}
	return size->max > WISP_PAYLOAD_MAX ? "captured values are too large for one event" : NULL;
}
