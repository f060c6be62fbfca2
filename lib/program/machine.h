/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The integer operations that filters and captures share. */
#ifndef WISP_PROGRAM_MACHINE_H
#define WISP_PROGRAM_MACHINE_H

#include "program/program.h"

struct wisp_integer {
	u64 value;
	bool known;
};

/* The verifier keeps offsets below 2^32, so the sum cannot wrap. */
static __always_inline bool wisp_input_holds(const struct wisp_program_input *input, u64 offset,
					     u32 size)
{
	return offset + size <= input->size;
}

/* Runs one of the instructions that set A. */
void wisp_integer_step(const struct wisp_insn *insn, const struct wisp_program_input *input,
		       struct wisp_integer *a);

#endif
