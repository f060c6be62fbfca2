// SPDX-License-Identifier: GPL-2.0-only
/*
 * oddities FILE: a trace with every kind of field and event, awkward names, and late events.
 * oddities FILE lossy: the same, with losses.
 * oddities FILE many: very many spans, each with a long name.
 */
#include <stdio.h>

#include "synthetic.h"

#define PID 300
#define TID 301
#define HALF 0x3fe0000000000000ULL

static struct synthetic *s;
static u64 now = NSEC_PER_SEC;

static u64 next(void)
{
	return now += 1000;
}

static void put_scalars(void)
{
	static const char *const texts[] = {
		"plain", "", NULL, "=1+1", " @SUM(A1)", "a,\"b\"\nc;=d", "\xff\x1b[2Jé", "-3",
	};
	const struct event_format *numbers =
		synthetic_format(s, SOURCE_USER, "numbers",
				 "a:u8 b:s16 c:u64 d:s64 e:bool f:f64 g:address h:packed");
	const struct event_format *names = synthetic_format(s, SOURCE_USER, "say \"hi\" \\ there",
							    "struct:u8 a-b:u8 a_b:u8 9:u8 _x:u8");
	const struct event_format *text = synthetic_format(s, SOURCE_USER, "text", "text:string");

	synthetic_user(s, next(), PID, TID, numbers, 255, -2, ~0ULL, 1ULL << 63, 1, HALF, 0x1f, -7);
	synthetic_user(s, next(), PID, TID, names, 1, 2, 3, 4, 5);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		synthetic_user(s, next(), PID, TID, text, TEXT(texts[i]));
		if (texts[i] && strpbrk(texts[i], "=@-"))
			synthetic_user(s, next(), PID, TID,
				       synthetic_format(s, SOURCE_USER, texts[i], ""), 0);
	}
}

static void put_arrays_and_context(void)
{
	struct event_format *format = format_new(SOURCE_KERNEL, "test:arrays");
	const struct wisp_context_record context = { WISP_CONTEXT_PREEMPT | WISP_CONTEXT_STACK, 1,
						     WISP_STATE_IRQS_OFF, 2 };
	const u64 frames[] = { 0xffffffff81000010, 0xffffffff81000020 };
	const s16 payload[] = { -1, 2, -3, 0x1234, 0x5678 };

	format->fixed_size = 6;
	format_add_field(format, &(struct field_format){ .name = "shorts",
							 .type = TYPE_SIGNED,
							 .size = 6,
							 .element_size = 2 });
	format_add_field(format, &(struct field_format){ .name = "rest",
							 .encoding = FIELD_REST,
							 .type = TYPE_BYTES,
							 .offset = 6 });
	synthetic_payload(s, next(), 1, 0, TID, synthetic_enable(s, format), payload,
			  sizeof(payload));
	synthetic_context(s, 1, &context, frames);
	synthetic_kernel(s, next(), 1, TID,
			 synthetic_format(s, SOURCE_KERNEL, "test:context", "n:u32"), 1);
}

static void put_span_event(const char *name, enum event_phase phase, u32 tid, u64 key)
{
	const char *fields = phase > PHASE_END ? "key:u64" : "";

	synthetic_user(s, next(), PID, tid, synthetic_span(s, name, phase, fields), key);
}

static void put_spans(void)
{
	put_span_event("stray", PHASE_END, TID, 0);
	put_span_event("outer", PHASE_BEGIN, TID, 0);
	put_span_event("inner", PHASE_BEGIN, TID, 0);
	put_span_event("inner", PHASE_END, TID, 0);
	put_span_event("forgotten", PHASE_BEGIN, TID, 0);
	put_span_event("outer", PHASE_END, TID, 0);
	put_span_event("job", PHASE_ASYNC_BEGIN, TID, 1);
	put_span_event("job", PHASE_ASYNC_BEGIN, TID, 2);
	put_span_event("job", PHASE_ASYNC_END, PID, 1);
	put_span_event("job", PHASE_ASYNC_END, PID, 2);
	synthetic_user(s, next(), PID, TID, synthetic_span(s, "depth", PHASE_COUNTER, "value:s64"),
		       -4);
	synthetic_user(s, next(), PID, TID, synthetic_span(s, "load", PHASE_COUNTER, "value:f64"),
		       HALF);
}

static void put_late_event(void)
{
	const struct event_format *late = synthetic_format(s, SOURCE_USER, "late", "");
	u64 stamped = next();

	synthetic_user(s, next(), PID, TID, synthetic_format(s, SOURCE_USER, "prompt", ""), 0);
	for (int i = 0; i < 8; i++)
		synthetic_tick(s, now += NSEC_PER_SEC);
	synthetic_user(s, stamped, PID, PID, late, 0);
}

static void put_losses(void)
{
	struct gap gap = { .source = SOURCE_USER,
			   .cpu = NO_CPU,
			   .pid = PID,
			   .tid = TID,
			   .count = 5 };

	synthetic_lost(s, 1, now + 100, now + 600, 42);
	put_span_event("outer", PHASE_BEGIN, TID, 0);
	gap.from = next();
	gap.to = next();
	trace_put_gap(&s->out, &gap);
	put_span_event("outer", PHASE_END, TID, 0);
	synthetic_kernel(s, next(), 1, TID, synthetic_format(s, SOURCE_KERNEL, "test:after", ""),
			 0);
}

static void put_many_spans(void)
{
	for (int i = 0; i < 150; i++) {
		char *name = xasprintf("%-500d", i), text[200] = {};
		const struct event_format *begin = synthetic_span(s, name, PHASE_BEGIN, "t:string");
		const struct event_format *end = synthetic_span(s, name, PHASE_END, "");

		memset(text, '<', sizeof(text) - 1);
		for (int run = 0; run < 100; run++) {
			synthetic_user(s, next(), PID, TID, begin, TEXT(text));
			synthetic_user(s, now += 1000 * i + run, PID, TID, end, 0);
		}
		free(name);
	}
}

int main(int argc, char **argv)
{
	const char *variant = argc > 2 ? argv[2] : "";

	if (argc < 2)
		return 2;
	s = synthetic_new(argv[1], NULL);
	synthetic_task(s, 0, WISP_TASK_EXISTS, PID, PID, "main");
	synthetic_task(s, 0, WISP_TASK_EXISTS, TID, PID, "+worker, \"1\"");
	put_scalars();
	put_arrays_and_context();
	put_spans();
	put_late_event();
	if (!strcmp(variant, "lossy"))
		put_losses();
	if (!strcmp(variant, "many"))
		put_many_spans();
	synthetic_close(s);
	return 0;
}
