// SPDX-License-Identifier: GPL-2.0-only
/* Our own digits against printf's. */
#include <kselftest_harness.h>

#include "util/digits.h"

static bool prints_alike(u64 value)
{
	char ours[2 * DIGITS_ROOM], theirs[sizeof(ours)];

	*digits_put_hex(digits_put_decimal(ours, value), value) = 0;
	snprintf(theirs, sizeof(theirs), "%llu0x%llx", value, value);
	return !strcmp(ours, theirs);
}

TEST(every_value_of_each_lane)
{
	for (u64 i = 0; i < 10000; i++)
		ASSERT_TRUE(prints_alike(i) && prints_alike(i * 10001));
}

TEST(around_every_power_of_two_and_of_ten)
{
	for (u64 base = 2; base <= 10; base += 8) {
		for (u64 power = 1, i = 0; i <= 64; power *= base, i++)
			ASSERT_TRUE(prints_alike(power - 1) && prints_alike(power));
	}
}

TEST_HARNESS_MAIN
