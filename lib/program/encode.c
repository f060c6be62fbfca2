// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "program/encode.h"

/*
 * Each byte is read once, so a string that changes meanwhile is still a string. Pieces are
 * aligned, so none reaches into a page that the string does not.
 */
__wisp_write_path u16 wisp_read_string(const struct wisp_env *env, char *to, u64 address, u32 max,
				       bool user)
{
	const u32 piece = WISP_ENV_PIECE(user);
	u32 length = 0;
	char next;

	if (!address)
		return WISP_COUNTED_NULL;
	while (length < max) {
		u32 end = length + piece - ((address + length) & (piece - 1));

		if (end > max)
			end = max;
		if (!wisp_env_read(env, to + length, address + length, end - length, user))
			return length ? length | WISP_COUNTED_CUT : WISP_COUNTED_NULL;
		for (; length < end; length++) {
			if (!to[length])
				return length;
		}
	}
	if (wisp_env_read(env, &next, address + length, 1, user) && !next)
		return length;
	return length | WISP_COUNTED_CUT;
}
