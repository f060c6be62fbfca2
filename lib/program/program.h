/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Verifying and running the bytecode of <wisp/program.h>, in the module and natively. */
#ifndef WISP_PROGRAM_H
#define WISP_PROGRAM_H

#include <wisp/program.h>
#include <wisp/record.h>

#include "wisp_env.h"

struct wisp_program {
	struct wisp_insn *insns;
	char *strings;
	u32 insn_count; /* 0: there is no program */
	u32 strings_size;
};

struct wisp_program_input {
	const void *data;
	u32 size;
	char *scratch; /* WISP_PROGRAM_MAX_STRING bytes; only filters use it */
	const struct wisp_env *env;
};

struct wisp_capture_size {
	u32 max; /* the room that running it needs */
	bool fixed; /* it always writes exactly that */
};

/* These return NULL for a program that is safe to run on any input, or what is wrong with it. */
const char *wisp_filter_verify(const struct wisp_program *filter);
const char *wisp_capture_verify(const struct wisp_program *capture, struct wisp_capture_size *size);

bool wisp_filter_run(const struct wisp_program *filter, const struct wisp_program_input *input);

/* Returns the number of bytes written to @payload. */
u32 wisp_capture_run(const struct wisp_program *capture, const struct wisp_program_input *input,
		     u8 *payload);

bool wisp_glob_match(const char *pattern, const char *text, u32 length);

#endif
