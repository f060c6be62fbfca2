// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "program/encode.h"
#include "program/machine.h"

struct string {
	const char *text; /* NULL for null */
	u32 length;
};

static __always_inline struct string string_within(const char *text, u32 size)
{
	struct string string = { text, 0 };

	if (size > WISP_PROGRAM_MAX_STRING)
		size = WISP_PROGRAM_MAX_STRING;
	while (text && string.length < size && text[string.length])
		string.length++;
	return string;
}

static __always_inline struct string input_string(const struct wisp_program_input *input,
						  u64 offset, u32 size)
{
	if (!wisp_input_holds(input, offset, size))
		return (struct string){};
	return string_within((const char *)input->data + offset, size);
}

static __always_inline struct string located_string(const struct wisp_insn *insn,
						    const struct wisp_program_input *input)
{
	u64 offset;
	u32 word;

	if (!wisp_input_holds(input, insn->operand, sizeof(word)))
		return (struct string){};
	__builtin_memcpy(&word, (const u8 *)input->data + insn->operand, sizeof(word));
	offset = word & 0xffff;
	if (insn->op == WISP_OP_STRING_RELATIVE)
		return input_string(input, insn->operand + sizeof(word) + offset, word >> 16);
	if (offset < WISP_BRIDGE_SKIP)
		return (struct string){};
	return input_string(input, offset - WISP_BRIDGE_SKIP, word >> 16);
}

static __wisp_write_path struct string load_string(const struct wisp_insn *insn,
						   const struct wisp_program_input *input,
						   const struct wisp_integer *a)
{
	u16 head;

	switch (insn->op) {
	case WISP_OP_STRING_INPUT:
		return input_string(input, (u32)insn->operand, insn->operand >> 32);
	case WISP_OP_STRING_LOCATED:
	case WISP_OP_STRING_RELATIVE:
		return located_string(insn, input);
	case WISP_OP_STRING_COMM:
		return string_within(wisp_env_comm(input->env), WISP_COMM_SIZE);
	default:
		head = wisp_read_string(input->env, input->scratch, a->known ? a->value : 0,
					insn->operand, insn->op == WISP_OP_STRING_USER);
		if (head & WISP_COUNTED_NULL)
			return (struct string){};
		return (struct string){ input->scratch, head & WISP_COUNTED_LENGTH_MASK };
	}
}

static __always_inline bool test_integer(const struct wisp_insn *insn, u64 value)
{
	/* Flipping the top bits turns the signed order into the unsigned one. */
	u64 flip = insn->flags & WISP_INSN_SIGNED ? 1ULL << 63 : 0;

	switch (insn->op) {
	case WISP_OP_TEST_EQUAL:
		return value == insn->operand;
	case WISP_OP_TEST_GREATER:
		return (value ^ flip) > (insn->operand ^ flip);
	case WISP_OP_TEST_LESS:
		return (value ^ flip) < (insn->operand ^ flip);
	default:
		return value & insn->operand;
	}
}

static __always_inline bool test_string(const struct wisp_insn *insn, const char *literal,
					const struct string *s)
{
	u32 same = 0;

	if (insn->op == WISP_OP_TEST_GLOB)
		return wisp_glob_match(literal, s->text, s->length);
	while (same < s->length && literal[same] && literal[same] == s->text[same])
		same++;
	return same == s->length && !literal[same];
}

__wisp_write_path bool wisp_filter_run(const struct wisp_program *filter,
				       const struct wisp_program_input *input)
{
	struct wisp_integer a = {};
	struct string s = {};

	for (const struct wisp_insn *insn = filter->insns;; insn++) {
		bool negate = insn->flags & WISP_INSN_NEGATE;
		bool holds;

		if (insn->op <= WISP_OP_LOCAL_TID) {
			wisp_integer_step(insn, input, &a);
			continue;
		}
		if (insn->op <= WISP_OP_STRING_COMM) {
			s = load_string(insn, input, &a);
			continue;
		}
		if (insn->op <= WISP_OP_TEST_BITS)
			holds = a.known && test_integer(insn, a.value) != negate;
		else if (insn->op <= WISP_OP_TEST_GLOB)
			holds = s.text &&
				test_string(insn, filter->strings + insn->operand, &s) != negate;
		else
			return insn->op == WISP_OP_ACCEPT;
		insn += holds ? insn->if_true : insn->if_false;
	}
}
