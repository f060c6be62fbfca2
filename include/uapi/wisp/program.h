/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The bytecode of filters and captures.
 *
 * The machine has an integer A and a string S. Either can be null, which is what a failed load
 * leaves; operations on a null A leave it null. The input is a run of bytes:
 *
 *	bridge		the payload: tracefs's record less WISP_BRIDGE_SKIP bytes
 *	counter		struct wisp_counter_record
 *	compiled	a __u64 slot for each field, as WISP_CMD_GET_PROBES says
 *	system call	slot 0 is the number; then six arguments, or the return value
 *	direct		a __u64 slot for each argument; above a narrow one's size lies garbage
 *
 * A filter has no EMIT, and every path through it ends in ACCEPT or REJECT. A capture has no
 * test and no verdict, and runs to its end.
 */
#ifndef _UAPI_WISP_PROGRAM_H
#define _UAPI_WISP_PROGRAM_H

#include <linux/types.h>

#define WISP_PROGRAM_MAX_INSNS 1024
#define WISP_PROGRAM_MAX_STRINGS 4096 /* bytes in the pool of NUL-terminated literals */
#define WISP_PROGRAM_MAX_GLOB 255 /* bytes in one pattern */
#define WISP_PROGRAM_MAX_STRING 1024 /* the most that is read through one pointer */

enum wisp_op {
	/* A = ... */
	WISP_OP_LOAD_INPUT = 1, /* @size bytes of input at @operand */
	WISP_OP_LOAD_TID, /* the running task's tid in the recorder's namespace */
	WISP_OP_LOAD_CPU,
	WISP_OP_LOAD_KERNEL, /* @size bytes of kernel memory at A + @operand */
	WISP_OP_ADD, /* A + @operand */
	WISP_OP_BITS, /* @size bits of A, from bit @operand up */
	WISP_OP_LOCAL_TID, /* the id that task A has in the recorder's namespace, or null */

	/* S = ..., up to the first NUL */
	WISP_OP_STRING_INPUT, /* input at the low half of @operand; the high half is the length */
	WISP_OP_STRING_LOCATED, /* by the __data_loc word at @operand, less WISP_BRIDGE_SKIP */
	WISP_OP_STRING_RELATIVE, /* by the __rel_loc word at @operand */
	WISP_OP_STRING_KERNEL, /* at most @operand bytes of kernel memory at A */
	WISP_OP_STRING_USER, /* at most @operand bytes of user memory at A */
	WISP_OP_STRING_COMM, /* the running task's name */

	/*
	 * Skip @if_true or @if_false instructions. A test of null is false, with or without
	 * WISP_INSN_NEGATE.
	 */
	WISP_OP_TEST_EQUAL, /* A == @operand */
	WISP_OP_TEST_GREATER, /* A > @operand */
	WISP_OP_TEST_LESS, /* A < @operand */
	WISP_OP_TEST_BITS, /* A & @operand */
	WISP_OP_TEST_STRING, /* S is the literal at @operand in the pool */
	WISP_OP_TEST_GLOB, /* S matches it, with *, ?, [a-z], [!a-z] and backslash */

	WISP_OP_ACCEPT,
	WISP_OP_REJECT,

	/* Append to the payload. Those of fixed size come before all others. */
	WISP_OP_EMIT_INPUT, /* @size bytes of input at @operand */
	WISP_OP_EMIT_PACKED, /* A, packed */
	WISP_OP_EMIT_KERNEL_STRING, /* at most @operand bytes of kernel memory at A, counted */
	WISP_OP_EMIT_USER_STRING, /* the same from user memory */
};

#define WISP_INSN_SIGNED 0x1U /* loads and BITS extend the sign; GREATER and LESS heed it */
#define WISP_INSN_NEGATE 0x2U /* tests */

struct wisp_insn {
	__u8 op;
	__u8 size; /* 1, 2, 4 or 8 bytes; 1 to 64 bits */
	__u16 flags;
	__u16 if_true;
	__u16 if_false;
	__u64 operand;
};

#endif
