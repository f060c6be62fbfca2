/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The packed and counted values of <wisp/record.h>. Each returns the end of what it wrote. */
#ifndef WISP_PROGRAM_ENCODE_H
#define WISP_PROGRAM_ENCODE_H

#include <wisp/record.h>

#include "wisp_env.h"

/* Writes to all of WISP_PACKED_MAX_SIZE bytes, however few it keeps. */
static __always_inline u8 *wisp_put_packed(u8 *to, u64 value)
{
	/* The top bit in which neighbours differ is where the sign extension begins. */
	size_t size = ((63U ^ __builtin_clzll((value ^ value << 1) | 1)) >> 3) + 1;

	to[0] = size;
	__builtin_memcpy(to + 1, &value, sizeof(value));
	return to + 1 + size;
}

/*
 * Copies the string at @address, with no NUL, to the @max bytes at @to.
 * Returns its length and the flags of a counted value.
 */
u16 wisp_read_string(const struct wisp_env *env, char *to, u64 address, u32 max, bool user);

static __always_inline u8 *wisp_put_string(const struct wisp_env *env, u8 *to, u64 address, u32 max,
					   bool user)
{
	u16 head = wisp_read_string(env, (char *)to + sizeof(head), address, max, user);

	__builtin_memcpy(to, &head, sizeof(head));
	return to + sizeof(head) + (head & WISP_COUNTED_LENGTH_MASK);
}

#endif
