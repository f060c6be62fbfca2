/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Numbers as text, eight digits at a time in one register: a loop over the digits would
 * mispredict its end. Each function may write DIGITS_ROOM bytes, and returns the number's end.
 */
#ifndef UTIL_DIGITS_H
#define UTIL_DIGITS_H

#include "util/base.h"

#define DIGITS_ROOM 32
#define EACH_BYTE 0x0101010101010101ULL
#define EIGHT_DIGITS 100000000U

/* A byte for each digit, the first lowest. Lanes are halved: by 10000, by 100, by 10. */
static __always_inline u64 digits_spread(u32 value)
{
	u64 lanes = value / 10000 | (u64)(value % 10000) << 32;
	u64 high = (lanes * 10486 >> 20) & 0x0000007f0000007fULL;

	lanes = (lanes - 100 * high) << 16 | high;
	high = (lanes * 103 >> 10) & 0x000f000f000f000fULL;
	return (lanes - 10 * high) << 8 | high;
}

/* The last @count of eight digits. */
static __always_inline char *digits_store(char *to, u64 spread, u32 count)
{
	u64 text = (spread | '0' * EACH_BYTE) >> (64 - 8 * count);

	memcpy(to, &text, sizeof(text));
	return to + count;
}

/* With zeroes in front, for a @count of at most eight. */
static __always_inline char *digits_put_padded(char *to, u32 value, u32 count)
{
	return digits_store(to, digits_spread(value), count);
}

static __always_inline char *digits_put_short(char *to, u32 value)
{
	u64 spread = digits_spread(value);

	return digits_store(to, spread, 8 - __builtin_ctzll(spread | 1ULL << 56) / 8);
}

static __always_inline char *digits_put_decimal(char *to, u64 value)
{
	u64 high = value / EIGHT_DIGITS;

	if (likely(value < EIGHT_DIGITS))
		return digits_put_short(to, value);
	if (high < EIGHT_DIGITS) {
		to = digits_put_short(to, high);
	} else {
		to = digits_put_short(to, high / EIGHT_DIGITS);
		to = digits_put_padded(to, high % EIGHT_DIGITS, 8);
	}
	return digits_put_padded(to, value % EIGHT_DIGITS, 8);
}

static __always_inline void digits_store_hex(char *to, u32 value)
{
	u64 lanes = value;

	lanes = (lanes | lanes << 16) & 0x0000ffff0000ffffULL;
	lanes = (lanes | lanes << 8) & 0x00ff00ff00ff00ffULL;
	lanes = __builtin_bswap64((lanes | lanes << 4) & 15 * EACH_BYTE);
	lanes += '0' * EACH_BYTE + ('a' - '0' - 10) * ((lanes + 6 * EACH_BYTE) >> 4 & EACH_BYTE);
	memcpy(to, &lanes, sizeof(lanes));
}

/* With 0x in front. */
static __always_inline char *digits_put_hex(char *to, u64 value)
{
	u32 zeroes = __builtin_clzll(value | 1) / 4;

	value <<= 4 * zeroes;
	to[0] = '0';
	to[1] = 'x';
	digits_store_hex(to + 2, value >> 32);
	digits_store_hex(to + 10, (u32)value);
	return to + 18 - zeroes;
}

#endif
