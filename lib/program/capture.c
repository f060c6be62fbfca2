// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "program/encode.h"
#include "program/machine.h"

static __always_inline u8 *emit_input(const struct wisp_insn *insn,
				      const struct wisp_program_input *input, u8 *to)
{
	const u8 *from = (const u8 *)input->data + insn->operand;
	bool present = wisp_input_holds(input, insn->operand, insn->size);

	for (u32 i = 0; i < insn->size; i++)
		to[i] = present ? from[i] : 0;
	return to + insn->size;
}

__wisp_write_path u32 wisp_capture_run(const struct wisp_program *capture,
				       const struct wisp_program_input *input, u8 *payload)
{
	struct wisp_integer a = {};
	u8 *to = payload;

	for (u32 i = 0; i < capture->insn_count; i++) {
		const struct wisp_insn *insn = &capture->insns[i];

		if (insn->op <= WISP_OP_LOCAL_TID)
			wisp_integer_step(insn, input, &a);
		else if (insn->op == WISP_OP_EMIT_INPUT)
			to = emit_input(insn, input, to);
		else if (insn->op != WISP_OP_EMIT_PACKED)
			to = wisp_put_string(input->env, to, a.known ? a.value : 0, insn->operand,
					     insn->op == WISP_OP_EMIT_USER_STRING);
		else if (a.known)
			to = wisp_put_packed(to, a.value);
		else
			*to++ = 0;
	}
	return to - payload;
}
