// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "program/program.h"

/* @set follows a '['. Returns what follows its ']', or NULL if it has none. */
static __always_inline const u8 *match_set(const u8 *set, u8 c, bool *matches)
{
	bool inverted = *set == '!', found = false;
	const u8 *first = set + inverted;

	for (set = first; *set != ']' || set == first; set++) {
		u8 low = *set;

		if (!low)
			return NULL;
		if (set[1] == '-' && set[2] && set[2] != ']')
			set += 2;
		found |= low <= c && c <= *set;
	}
	*matches = found != inverted;
	return set + 1;
}

/* Returns what follows the first element of @pattern if that matches @c, or NULL. */
static __always_inline const u8 *match_one(const u8 *pattern, u8 c)
{
	bool matches = false;
	const u8 *rest = *pattern == '[' ? match_set(pattern + 1, c, &matches) : NULL;

	if (rest)
		return matches ? rest : NULL;
	if (*pattern == '?')
		return pattern + 1;
	if (*pattern == '\\')
		pattern++;
	return *pattern && *pattern == c ? pattern + 1 : NULL;
}

/* Only the last star ever needs to take more, so there is no recursion. */
__wisp_write_path bool wisp_glob_match(const char *pattern, const char *text, u32 length)
{
	const u8 *at = (const u8 *)pattern, *after_star = NULL;
	u32 done = 0, star_end = 0;

	for (;;) {
		if (*at == '*') {
			after_star = ++at;
			star_end = done;
			continue;
		}
		if (done == length)
			return !*at;
		at = match_one(at, text[done++]);
		if (at)
			continue;
		if (!after_star)
			return false;
		at = after_star;
		done = ++star_end;
	}
}
