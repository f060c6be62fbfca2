// SPDX-License-Identifier: GPL-2.0-only
/* From counter values to nanoseconds, against clocks whose true time is known. */
#include <kselftest_harness.h>

#include "reading.h"
#include "synthetic.h"

#define MS NSEC_PER_MSEC
#define YEAR (365 * 86400 * NSEC_PER_SEC)
#define TICK (250 * MS)
#define STEP_AT (10 * NSEC_PER_SEC + 100 * MS + 1)

static struct reading r, piped;

/* The counter's value so many nanoseconds into a recording. */
typedef u64 (*counter)(u64 elapsed);

/*
 * Twenty seconds as a recorder would write them. An event, which carries its true time, fires
 * each 7 ms; the pair is read @lag before the buffers are drained.
 */
static void record(counter read_counter, u64 uptime, u64 lag)
{
	struct synthetic *s = synthetic_new("t", NULL);
	const struct event_format *kernel = synthetic_format(s, SOURCE_KERNEL, "k", "truth:u64");
	const struct event_format *user = synthetic_format(s, SOURCE_USER, "u", "truth:u64");
	u64 next = 2 * MS;

	s->own_clock = true;
	trace_put_clock(&s->out, &(struct clock_pair){ read_counter(0), uptime, 0 });
	for (u64 now = MS, last = 0; now < 20 * NSEC_PER_SEC; last = now, now += TICK) {
		u64 ticks = read_counter(now) - read_counter(last);
		bool stepped = last && ticks > 4 * TICK;

		for (; next < now + lag; next += 7 * MS) {
			if (next % 2000000)
				synthetic_user(s, read_counter(next), 1, 1, user, uptime + next);
			else
				synthetic_kernel(s, read_counter(next), next % 3, 1, kernel,
						 uptime + next);
		}
		trace_put_clock(&s->out,
				&(struct clock_pair){ read_counter(now), uptime + now, stepped });
		synthetic_tick(s, read_counter(now));
	}
	synthetic_close(s);
	read_trace(&r, "t");
	read_piped(&piped, "cat t");
}

/* The largest error, or all ones for events that are missing, out of order or unlike a pipe's. */
static u64 worst_error(void)
{
	u64 worst = 0;

	if (r.events.count < 2800 || r.totals.late || !r.totals.complete ||
	    !readings_agree(&r, &piped))
		return ~0ULL;
	for (size_t i = 0; i < r.events.count; i++) {
		const struct seen_event *event = &r.events.items[i];

		if (i && event->value != event[-1].value + 7 * MS)
			return ~0ULL;
		worst = max_u64(worst, llabs((s64)(event->time - event->value)));
	}
	return worst;
}

static u64 after_a_year_at_3_ghz(u64 elapsed)
{
	return 3 * (YEAR + elapsed);
}

TEST(a_year_of_uptime_keeps_every_nanosecond)
{
	record(after_a_year_at_3_ghz, YEAR, 20 * MS);
	EXPECT_LE(worst_error(), 1);
}

static u64 about_to_wrap(u64 elapsed)
{
	return 3 * (elapsed - 5 * NSEC_PER_SEC);
}

TEST(a_counter_may_wrap)
{
	record(about_to_wrap, NSEC_PER_SEC, 20 * MS);
	EXPECT_LE(worst_error(), 1);
}

static u64 at_25_mhz(u64 elapsed)
{
	return 12345 + elapsed / 40;
}

TEST(a_slow_counter_is_right_to_a_tick)
{
	record(at_25_mhz, NSEC_PER_SEC, 20 * MS);
	EXPECT_LE(worst_error(), 40);
}

/* NTP changes its mind between two pairs: from 500 ppm one way to 500 the other. */
static u64 slewed(u64 elapsed)
{
	u64 off = elapsed < STEP_AT ? elapsed : 2 * STEP_AT - elapsed;

	return NSEC_PER_SEC + 2 * elapsed + off / 1000;
}

TEST(a_slewed_clock_is_followed)
{
	record(slewed, NSEC_PER_SEC, 20 * MS);
	EXPECT_LE(worst_error(), TICK / 4 / 1000);
	array_for_each(event, &r.events) {
		if (llabs((s64)(event->value - NSEC_PER_SEC - STEP_AT)) > (s64)TICK)
			ASSERT_LE(llabs((s64)(event->time - event->value)), 1);
	}
}

static u64 counts_through_a_suspend(u64 elapsed)
{
	return 3 * (NSEC_PER_SEC + elapsed + (elapsed < STEP_AT ? 0 : 3600 * NSEC_PER_SEC));
}

/* It comes back to values that it has had before. */
static u64 resets_in_a_suspend(u64 elapsed)
{
	return elapsed < STEP_AT ? 3 * (NSEC_PER_SEC + elapsed) : 3 * (elapsed - STEP_AT);
}

TEST(a_counter_that_steps_or_resets_is_placed_on_both_sides)
{
	const counter counters[] = { counts_through_a_suspend, resets_in_a_suspend };

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		/* With the longer lag, events from after the step come before the pair that tells. */
		for (u64 lag = 0; lag <= 200 * MS; lag += 200 * MS) {
			record(counters[i], NSEC_PER_SEC, lag);
			EXPECT_LE(worst_error(), 2) TH_LOG("counter %zu, lag %llu", i, lag);
			EXPECT_EQ(1, r.totals.clock_steps);
		}
	}
}

TEST(silences_around_every_power_of_two)
{
	struct synthetic *s = synthetic_new("t", NULL);
	const struct event_format *format = synthetic_format(s, SOURCE_KERNEL, "k", "truth:u64");
	u64 time = 1;

	for (int bits = 0; bits < 50; bits++) {
		for (int off = -1; off <= 1; off++) {
			time += (1ULL << bits) + off;
			synthetic_kernel(s, time, 0, 1, format, time);
		}
	}
	synthetic_close(s);
	read_trace(&r, "t");
	ASSERT_EQ(150, r.events.count);
	array_for_each(event, &r.events)
		ASSERT_EQ(event->value, event->time);
}

TEST(time_never_runs_backwards_in_a_thread_that_meets_a_lagging_counter)
{
	static const u64 stamps[] = { 1000, 2000, 1500, 1800, 2100 };
	static const u64 shown[] = { 1000, 2000, 2000, 2000, 2100 };
	struct synthetic *s = synthetic_new("t", NULL);
	const struct event_format *format = synthetic_format(s, SOURCE_USER, "u", "i:u32");

	for (size_t i = 0; i < ARRAY_SIZE(stamps); i++)
		synthetic_user(s, stamps[i], 1, 1, format, i);
	synthetic_close(s);
	read_trace(&r, "t");
	ASSERT_EQ(ARRAY_SIZE(stamps), r.events.count);
	for (size_t i = 0; i < ARRAY_SIZE(stamps); i++) {
		EXPECT_EQ(i, r.events.items[i].value);
		EXPECT_EQ(shown[i], r.events.items[i].time);
	}
}

TEST(events_after_the_kernel_gave_up_on_the_counter_are_marked)
{
	struct synthetic *s = synthetic_new("t", NULL);
	const struct event_format *format = synthetic_format(s, SOURCE_KERNEL, "k", "");

	synthetic_kernel(s, 500, 0, 1, format);
	synthetic_tick(s, 1000);
	synthetic_kernel(s, 1500, 0, 1, format);
	trace_put_clock(&s->out, &(struct clock_pair){ 2000, 2000, CLOCK_PAIR_UNTRUSTED });
	synthetic_kernel(s, 2500, 0, 1, format);
	synthetic_close(s);
	read_trace(&r, "t");
	ASSERT_EQ(3, r.events.count);
	EXPECT_EQ(0, r.events.items[0].flags);
	EXPECT_EQ(EVENT_CLOCK_UNTRUSTED, r.events.items[1].flags);
	EXPECT_EQ(EVENT_CLOCK_UNTRUSTED, r.events.items[2].flags);
}

TEST(old_pairs_are_forgotten_without_harm)
{
	struct synthetic *s = synthetic_new("t", NULL);
	const struct event_format *format = synthetic_format(s, SOURCE_KERNEL, "k", "truth:u64");

	s->own_clock = true;
	for (u64 i = 1; i <= 10000; i++) {
		u64 wobble = i % 2 * 1000;

		trace_put_clock(&s->out,
				&(struct clock_pair){ 2 * i * TICK, i * TICK + wobble, 0 });
		if (i > 1)
			synthetic_kernel(s, (2 * i - 1) * TICK, 0, 1, format,
					 i * TICK - TICK / 2 + 500);
		synthetic_tick(s, 2 * i * TICK);
	}
	synthetic_close(s);
	read_trace(&r, "t");
	ASSERT_EQ(9999, r.events.count);
	array_for_each(event, &r.events)
		ASSERT_LE(llabs((s64)(event->time - event->value)), 1);
}

TEST_HARNESS_MAIN
