// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "program/machine.h"

static __always_inline u64 keep_bits(u64 value, u32 bits, bool is_signed)
{
	value <<= 64 - bits;
	return is_signed ? (u64)((s64)value >> (64 - bits)) : value >> (64 - bits);
}

static __always_inline u64 load(const u8 *from, u32 size)
{
	u64 value = 0;

	if (size == 8)
		__builtin_memcpy(&value, from, 8);
	else if (size == 4)
		__builtin_memcpy(&value, from, 4);
	else if (size == 2)
		__builtin_memcpy(&value, from, 2);
	else
		value = *from;
	return value;
}

__wisp_write_path void wisp_integer_step(const struct wisp_insn *insn,
					 const struct wisp_program_input *input,
					 struct wisp_integer *a)
{
	bool is_signed = insn->flags & WISP_INSN_SIGNED;

	switch (insn->op) {
	case WISP_OP_LOAD_INPUT:
		a->known = wisp_input_holds(input, insn->operand, insn->size);
		if (a->known)
			a->value =
				keep_bits(load((const u8 *)input->data + insn->operand, insn->size),
					  8 * insn->size, is_signed);
		break;
	case WISP_OP_LOAD_TID:
		a->known = wisp_env_tid(input->env, &a->value);
		break;
	case WISP_OP_LOAD_CPU:
		*a = (struct wisp_integer){ wisp_env_cpu(input->env), true };
		break;
	case WISP_OP_LOAD_KERNEL:
		a->known = a->known && a->value &&
			   wisp_env_read(input->env, &a->value, a->value + insn->operand,
					 insn->size, false);
		a->value = keep_bits(a->value, 8 * insn->size, is_signed);
		break;
	case WISP_OP_ADD:
		a->value += insn->operand;
		break;
	case WISP_OP_BITS:
		a->value = keep_bits(a->value >> insn->operand, insn->size, is_signed);
		break;
	case WISP_OP_LOCAL_TID:
		a->known = a->known && wisp_env_local_tid(input->env, &a->value);
		break;
	default:
		break;
	}
}
