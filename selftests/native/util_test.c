// SPDX-License-Identifier: GPL-2.0-only
/* Quantities as people type them, untrusted text, and the hash table. */
#include <kselftest_harness.h>

#include "seeded.h"
#include "util/map.h"
#include "util/parse.h"
#include "util/text.h"

struct quantity {
	const char *text;
	u64 value;
};

TEST(sizes)
{
	const struct quantity good[] = { { "4m", 4 << 20 },	{ "4MiB", 4 << 20 },
					 { " 4 MB ", 4 << 20 }, { "1.5G", 3ULL << 29 },
					 { "65536", 65536 },	{ ".5k", 512 } };
	static const char *const bad[] = { "",	    "m",    "-1",  "4x",
					   "4 M B", "1,5M", "1e3", "99999999999T" };
	u64 value;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		ASSERT_EQ(0, parse_size("-b", good[i].text, &value));
		EXPECT_EQ(good[i].value, value);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-EINVAL, parse_size("-b", bad[i], &value));
}

TEST(durations)
{
	const struct quantity good[] = {
		{ "5us", 5000 },	  { "5\u00b5s", 5000 },
		{ "5\u03bcs", 5000 },	  { "1.5s", 1500000000 },
		{ "5 ms", 5000000 },	  { "0", 0 },
		{ "2min", 120000000000 }, { "31536000.000000001s", 31536000000000001 },
	};
	static const char *const bad[] = { "", "5", "s", "-5ms", "5 m s", "1.2.3s", "999999999d" };
	u64 value;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		ASSERT_EQ(0, parse_duration("-d", good[i].text, &value));
		EXPECT_EQ(good[i].value, value);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-EINVAL, parse_duration("-d", bad[i], &value));
}

TEST(lists_of_cpus)
{
	static const char *const bad[] = { "", "3-1", "1-", "a", "0-8192", "-1" };
	struct cpu_list cpus;

	ASSERT_EQ(0, parse_cpus("-C", "0-2, 5", &cpus));
	EXPECT_EQ(0x27, cpus.bits[0]);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-EINVAL, parse_cpus("-C", bad[i], &cpus));
}

static bool becomes(void (*put)(struct buffer *, const char *, size_t), const char *text,
		    const char *expected)
{
	struct buffer out = {};
	bool same;

	put(&out, text, strlen(text));
	same = out.size == strlen(expected) && !memcmp(out.bytes, expected, out.size);
	if (!same)
		printf("# got %.*s\n", (int)out.size, out.bytes);
	buffer_free(&out);
	return same;
}

TEST(text_stays_text)
{
	EXPECT_TRUE(becomes(text_put_printable, "caf\u00e9 \033[2J\n", "caf\u00e9 \\x1b[2J\\x0a"));
	EXPECT_TRUE(becomes(text_put_printable, "\xc2\x9b\xff", "\\xc2\\x9b\\xff"));
	EXPECT_TRUE(becomes(text_put_printable, "\xe2\x80\xae", "\\xe2\\x80\\xae"));
	EXPECT_TRUE(becomes(text_put_json, "\"\\</script>", "\"\\\"\\\\\\u003c/script>\""));
	EXPECT_TRUE(becomes(text_put_json, "\033\xc0\xaf", "\"\\u001b\\ufffd\\ufffd\""));
}

TEST(numbers_are_written_as_printf_writes_them)
{
	u64 seed = 1;

	for (int i = 0; i < 10000; i++) {
		u64 value = seeded_edge(&seed);
		struct buffer out = {};
		char expected[80];

		text_put_unsigned(&out, value);
		text_put_signed(&out, value);
		text_put_hex(&out, value);
		ASSERT_EQ(sprintf(expected, "%llu%lld0x%llx", value, (s64)value, value), out.size);
		ASSERT_EQ(0, memcmp(expected, out.bytes, out.size));
		buffer_free(&out);
	}
}

TEST(the_map_agrees_with_an_array)
{
	static char values[256];
	void *expected[256] = {};
	struct map map = {};
	u64 seed = 1;

	for (int i = 0; i < 100000; i++) {
		u64 index = seeded_below(&seed, 256), key = index << 32 | index % 3;
		void *value = seeded_below(&seed, 2) ? &values[i % 256] : NULL;

		ASSERT_EQ(expected[index], map_get(&map, key));
		ASSERT_EQ(expected[index],
			  value ? map_put(&map, key, value) : map_remove(&map, key));
		expected[index] = value;
	}
	map_free(&map, NULL);
}

TEST_HARNESS_MAIN
