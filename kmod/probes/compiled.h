/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Probes that write their tracepoint's arguments straight into the ring. A family's file has,
 * for each shape of event, a table of fields and a WISP_DEFINE_PROBE() that gives their values,
 * and then lists its events.
 */
#ifndef WISP_PROBES_COMPILED_H
#define WISP_PROBES_COMPILED_H

#include "compat.h"
#include "write.h"

/* Kbuild first tries each family with WISP_TRIAL, and lists those that compiled in families.h. */
#ifndef WISP_TRIAL
#include "families.h"
#endif

struct wisp_compiled_probe {
	const char *name; /* "system:name"; NULL ends a list */
	void *function; /* NULL if this kernel's tracepoint has another type */
	const struct wisp_probe_field *fields;
	u32 field_count;
};

extern const struct wisp_compiled_probe wisp_sched_probes[], wisp_task_probes[], wisp_irq_probes[],
	wisp_vector_probes[], wisp_kmem_probes[], wisp_raw_syscall_probes[];

/* The probes that fit this kernel, counted from 0; then NULL. */
const struct wisp_compiled_probe *wisp_compiled_probe_at(unsigned int index);

#define WISP_ARRAY(field, type, length, more)                                     \
	{                                                                         \
		.name = field, .kind = WISP_FIELD_INTEGER, .size = sizeof(type),  \
		.count = length,                                                  \
		.flags = (is_signed_type(type) ? WISP_FIELD_SIGNED : 0) | (more), \
	}
#define WISP_INTEGER(field, type) WISP_ARRAY(field, type, 1, 0)
#define WISP_STRING(field) { .name = field, .kind = WISP_FIELD_STRING, .count = 1 }
#define WISP_TASK_NAME(field) { .name = field, .kind = WISP_FIELD_TASK_NAME, .count = 1 }

#define WISP_PROBE(system, event, shape)                                                  \
	{                                                                                 \
		.name = #system ":" #event,                                               \
		.function = wisp_probe_fits(event, shape##_probe) ? shape##_probe : NULL, \
		.fields = shape##_fields,                                                 \
		.field_count = ARRAY_SIZE(shape##_fields),                                \
	}

/* With a constant table, the loops below unroll into one store for each field. */
#define WISP_UNROLL _Pragma("GCC unroll 8")

/* Returns the bytes that the integers take, and writes them unless it is only to @measure. */
static __always_inline size_t wisp_put_integers(u8 *to, const struct wisp_probe_field *fields,
						u32 count, const u64 *slots, bool measure)
{
	size_t size = 0;

	WISP_UNROLL
	for (u32 i = 0; i < count; i++) {
		WISP_UNROLL
		for (u32 j = 0; j < fields[i].count; j++, slots++) {
			u64 value = *slots;

			if (!measure)
				__builtin_memcpy(to + size, &value, fields[i].size);
			size += fields[i].size;
		}
	}
	return size;
}

static __always_inline bool wisp_has_strings(const struct wisp_probe_field *fields, u32 count)
{
	bool found = false;

	WISP_UNROLL
	for (u32 i = 0; i < count; i++)
		found |= fields[i].kind == WISP_FIELD_STRING;
	return found;
}

static __always_inline bool wisp_compiled_try(const struct wisp_event *event,
					      const struct wisp_probe_field *fields, u32 count,
					      const u64 *slots, struct task_struct *next_task)
{
	size_t size = wisp_put_integers(NULL, fields, count, slots, true);
	struct wisp_write write = {};

	if (wisp_has_strings(fields, count) || !wisp_write_try(event, &write, size, false))
		return false;
	wisp_put_integers(write.payload, fields, count, slots, false);
	if (next_task)
		wisp_write_switch_task(event, &write, next_task);
	wisp_write_end(event, &write, size, false);
	return true;
}

/* Handles every case, by the table in event->compiled. */
void wisp_compiled_write(const struct wisp_event *event, const u64 *slots,
			 struct task_struct *next_task);

/*
 * Defines shape_probe(). The values, in the order of shape_fields[], are the last arguments.
 * @next_task is the task that runs after this event, or NULL. All that needs a stack frame is in
 * a second function, which the first jumps to.
 */
#define WISP_DEFINE_PROBE(shape, proto, args, next_task, ...)                                     \
	static noinline __wisp_write_path void shape##_detour(void *event, proto)                 \
	{                                                                                         \
		const u64 slots[] = { __VA_ARGS__ };                                              \
                                                                                                  \
		if (!wisp_rejects_quickly(event, slots))                                          \
			wisp_compiled_write(event, slots, next_task);                             \
	}                                                                                         \
                                                                                                  \
	static __wisp_write_path __maybe_unused void shape##_probe(void *data, proto)             \
	{                                                                                         \
		const struct wisp_event *event = data;                                            \
                                                                                                  \
		if (likely(READ_ONCE(event->plain)) &&                                            \
		    likely(wisp_compiled_try(event, shape##_fields, ARRAY_SIZE(shape##_fields),   \
					     (const u64[]){ __VA_ARGS__ }, next_task)))           \
			return;                                                                   \
		shape##_detour(data, args);                                                       \
	}

#endif
