// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every macro and every type of field, as C11 and as C++17. It is also run as built with each
 * released header, so it may only use what the first release had.
 */
#include <stdbool.h>
#include <stdint.h>
#include <wisp/wisp.h>

enum colour {
	RED = 1,
	BLUE = 5
};

struct flags {
	unsigned int small : 3;
	signed int negative : 5;
};

struct sample {
	uint16_t port;
	char name[6];
	double weight;
	uint8_t mac[3];
	const void *owner;
	int32_t not_recorded;
};

static int evaluated;

static int counted(int value)
{
	evaluated++;
	return value;
}

static inline void in_static_inline(int depth)
{
	WISP_EVENT("inline:static", "depth", depth);
}

inline void in_extern_inline(int depth)
{
	WISP_SCOPE("inline:extern", "depth", depth);
}

#ifdef __cplusplus
template <typename T> struct box {
	void put(T value) const
	{
		auto fire = [&] { WISP_EVENT("template", "value", value); };

		fire();
	}
};

static void only_in_cxx(void)
{
	enum class level : int16_t {
		low = -2
	};

	box<int>().put(7);
	box<const char *>().put("seven");
	box<level>().put(level::low);
	box<decltype(nullptr)>().put(nullptr);
	try {
		WISP_SCOPE("thrown");
		throw 1;
	} catch (int) {
		WISP_EVENT("caught");
	}
}
#else
extern inline void in_extern_inline(int depth);
#endif

static void numbers(void)
{
	struct flags flags = { 5, -3 };
	enum colour colour = BLUE;
	const volatile short qualified = -4;
	bool yes = true;

	WISP_EVENT("signed", "s8", (int8_t)INT8_MIN, "s16", (int16_t)INT16_MIN, "s32", INT32_MIN,
		   "s64", INT64_MIN, "long", -1L, "qualified", qualified);
	WISP_EVENT("unsigned", "u8", (uint8_t)UINT8_MAX, "u16", (uint16_t)UINT16_MAX, "u32",
		   UINT32_MAX, "u64", UINT64_MAX, "size", sizeof(int));
	WISP_EVENT("others", "bool", yes, "float", 1.5f, "double", -2.25, "wide", 0.5L, "enum",
		   colour, "small", flags.small, "negative", flags.negative, "pointer",
		   (const struct flags *)0x1f);
}

static void texts(void)
{
	static const unsigned char bytes[] = { 0, 1, 254, 255 };
	const char *none = 0;
	char array[8] = "array";

	WISP_EVENT("texts", "literal", "text", "between", 1, "array", array, "null", none, "empty",
		   "", "bytes", WISP_BYTES(bytes, sizeof(bytes)), "after", 2);
}

static int leaves_early(int id)
{
	WISP_SCOPE("outer", "id", id);
	WISP_SCOPE("inner");
	if (id)
		return id;
	WISP_EVENT("never");
	return 0;
}

static void batch(int count)
{
	struct sample *samples =
		WISP_RESERVE("sample", struct sample, count, port, name, weight, mac, owner);

	if (!samples)
		return;
	WISP_EVENT("during:batch");
	for (int i = 0; i < count; i++) {
		struct sample sample = { (uint16_t)(80 + i), "web",	   0.25,
					 { 1, 2, 3 },	     (void *)0x20, 9 };

		samples[i] = sample;
	}
	WISP_COMMIT(samples);
}

/* The exit status is the number of times that a value was evaluated. */
int main(void)
{
	WISP_EVENT("bare");
	WISP_EVENT("once", "value", counted(3));
	numbers();
	texts();
	WISP_BEGIN("request", "id", 1, "path", "/index");
	leaves_early(2);
	WISP_END("request", "status", 200);
	WISP_ASYNC_BEGIN("job", 1ULL << 40, "a", 1, "b", 2, "c", 3, "d", 4, "e", 5, "f", 6, "g", 7,
			 "h", 8);
	WISP_ASYNC_END("job", 1ULL << 40);
	WISP_ASYNC_BEGIN("by_pointer", (char *)0x30);
	WISP_ASYNC_END("by_pointer", (char *)0x30);
	WISP_COUNTER("depth", 12);
	batch(3);
	batch(1);
	in_static_inline(1);
	in_extern_inline(2);
#ifdef __cplusplus
	only_in_cxx();
#endif
	return evaluated;
}
