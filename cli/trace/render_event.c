// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "trace/cursor.h"
#include "trace/render.h"
#include "util/array.h"
#include "util/text.h"

/* Where the event's name starts, counted from the task's. */
#define TASK_WIDTH 24

/* A name as it goes out, with the punctuation around it. */
struct names {
	struct buffer text;
	struct buffer json;
};

struct prepared_format {
	struct names event;
	struct names *fields;
	u32 field_count;
};

struct renderer {
	struct stream *stream;
	ARRAY(struct prepared_format) formats;
	struct buffer cut_fields; /* of the last event, as the inside of a JSON array */
	struct names scratch;
};

struct renderer *renderer_new(struct stream *stream)
{
	struct renderer *renderer = xcalloc(1, sizeof(*renderer));

	renderer->stream = stream;
	return renderer;
}

static void free_names(struct names *names)
{
	buffer_free(&names->text);
	buffer_free(&names->json);
}

void renderer_free(struct renderer *renderer)
{
	if (!renderer)
		return;
	array_for_each(format, &renderer->formats) {
		for (u32 i = 0; i < format->field_count; i++)
			free_names(&format->fields[i]);
		free_names(&format->event);
		free(format->fields);
	}
	array_free(&renderer->formats);
	buffer_free(&renderer->cut_fields);
	free_names(&renderer->scratch);
	free(renderer);
}

const char *phase_name(enum event_phase phase)
{
	if (phase == PHASE_BEGIN || phase == PHASE_ASYNC_BEGIN)
		return "begin";
	return phase == PHASE_END || phase == PHASE_ASYNC_END ? "end" : NULL;
}

static void prepare_event_name(struct names *names, const struct event_format *format,
			       const char *name)
{
	const char *phase = phase_name(format->phase);

	names->text.size = 0;
	text_put_printable(&names->text, name, strlen(name));
	names->json.size = 0;
	buffer_put_string(&names->json, ",\"event\":");
	text_put_json(&names->json, name, strlen(name));
	if (phase) {
		buffer_printf(&names->text, " %s", phase);
		buffer_printf(&names->json, ",\"phase\":\"%s\"", phase);
	}
	if (format->phase == PHASE_ASYNC_BEGIN || format->phase == PHASE_ASYNC_END)
		buffer_put_string(&names->json, ",\"async\":true");
}

static void prepare(struct prepared_format *prepared, const struct event_format *format)
{
	prepare_event_name(&prepared->event, format, format->name);
	prepared->field_count = format->field_count;
	prepared->fields = xcalloc(format->field_count + 1, sizeof(*prepared->fields));
	for (u32 i = 0; i < format->field_count; i++) {
		const char *name = format->fields[i].name;
		struct names *names = &prepared->fields[i];

		buffer_put_char(&names->text, ' ');
		text_put_printable(&names->text, name, strlen(name));
		buffer_put_char(&names->text, '=');
		if (i)
			buffer_put_char(&names->json, ',');
		text_put_json(&names->json, name, strlen(name));
		buffer_put_char(&names->json, ':');
	}
}

static const struct prepared_format *prepared_for(struct renderer *renderer,
						  const struct event *event)
{
	struct prepared_format *prepared;

	while (renderer->formats.count <= event->format_index)
		array_append(&renderer->formats);
	prepared = &renderer->formats.items[event->format_index];
	if (unlikely(!prepared->fields))
		prepare(prepared, event->format);
	return prepared;
}

static const struct names *names_of(struct renderer *renderer, const struct event *event)
{
	if (likely(!(event->format->flags & FORMAT_NAMED_BY_ADDRESS)))
		return &prepared_for(renderer, event)->event;
	prepare_event_name(&renderer->scratch, event->format, event_name(renderer->stream, event));
	return &renderer->scratch;
}

static void put_prepared(struct buffer *out, const struct buffer *name)
{
	buffer_put(out, name->bytes, name->size);
}

void render_fields_text(struct renderer *renderer, struct buffer *out, const struct event *event)
{
	const struct prepared_format *prepared = prepared_for(renderer, event);
	u32 tail = event->format->fixed_size;

	for (u32 i = 0; i < prepared->field_count; i++) {
		const struct field_format *field = &event->format->fields[i];
		struct value value = payload_next_value(field, event->payload, event->size, &tail);

		event_show_value(renderer->stream, event, field, &value);
		put_prepared(out, &prepared->fields[i].text);
		render_value_text(out, renderer->stream, event->task, field, &value);
	}
}

void render_fields_json(struct renderer *renderer, struct buffer *out, const struct event *event)
{
	const struct prepared_format *prepared = prepared_for(renderer, event);
	struct buffer *cut = &renderer->cut_fields;
	u32 tail = event->format->fixed_size;

	cut->size = 0;
	buffer_put_char(out, '{');
	for (u32 i = 0; i < prepared->field_count; i++) {
		const struct field_format *field = &event->format->fields[i];
		struct value value = payload_next_value(field, event->payload, event->size, &tail);

		event_show_value(renderer->stream, event, field, &value);
		put_prepared(out, &prepared->fields[i].json);
		render_value_json(out, field, &value);
		if (unlikely(value.cut)) {
			buffer_put_string(cut, cut->size ? "," : "");
			text_put_json(cut, field->name, strlen(field->name));
		}
	}
	buffer_put_char(out, '}');
}

/* An application's gap is about one process, or one thread of it. */
static struct task task_of_gap(struct stream *stream, const struct gap *gap)
{
	struct task task = { .tid = NO_ID, .pid = NO_ID };

	if (gap->source == SOURCE_USER && gap->pid)
		task = *stream_task(stream, gap->tid ?: gap->pid, NO_CPU);
	if (!gap->tid)
		task.tid = NO_ID;
	return task;
}

static void put_digits(char *to, u32 value, int count)
{
	for (; count--; value /= 10)
		to[count] = (char)('0' + value % 10);
}

static void put_time_and_cpu(struct buffer *out, const struct event *event)
{
	u32 fraction = event->time % NSEC_PER_SEC;
	char *to;

	text_put_unsigned(out, event->time / NSEC_PER_SEC);
	to = buffer_room(out, 12);
	to[0] = '.';
	/* In three pieces, so that the divisions do not wait for each other. */
	put_digits(to + 1, fraction / 1000000, 3);
	put_digits(to + 4, fraction / 1000 % 1000, 3);
	put_digits(to + 7, fraction % 1000, 3);
	to[10] = ' ';
	to[11] = '[';
	out->size += 12;
	if (event->cpu == NO_CPU) {
		buffer_put_string(out, "---");
	} else if (event->cpu < 1000) {
		put_digits(buffer_room(out, 3), event->cpu, 3);
		out->size += 3;
	} else {
		text_put_unsigned(out, event->cpu);
	}
	buffer_put_string(out, "] ");
}

static void put_task(struct buffer *out, const struct task *task, s32 id)
{
	if (task->comm[0])
		text_put_printable(out, task->comm, strlen(task->comm));
	else
		buffer_put_char(out, '?');
	buffer_put_char(out, '[');
	if (id == NO_ID)
		buffer_put_char(out, '?');
	else
		text_put_unsigned(out, (u32)id);
	buffer_put_char(out, ']');
}

static void put_task_column(struct stream *stream, struct buffer *out, const struct event *event)
{
	size_t start = out->size;

	if (event->gap) {
		struct task task = task_of_gap(stream, event->gap);

		buffer_put_string(out, "*** GAP *** ");
		if (event->gap->source == SOURCE_USER)
			put_task(out, &task, event->gap->tid ? task.tid : task.pid);
	} else {
		put_task(out, event->task, event->task->tid);
	}
	memset(buffer_room(out, TASK_WIDTH), ' ', TASK_WIDTH);
	out->size = max_u64(out->size + 1, start + TASK_WIDTH);
}

static const struct {
	u8 bit;
	const char *name;
} states[] = {
	{ WISP_STATE_IRQS_OFF, "irqs_off" }, { WISP_STATE_NEED_RESCHED, "need_resched" },
	{ WISP_STATE_SOFTIRQ, "softirq" },   { WISP_STATE_HARDIRQ, "hardirq" },
	{ WISP_STATE_NMI, "nmi" },
};

static void put_context_text(struct stream *stream, struct buffer *out, const struct event *event)
{
	const struct wisp_context_record *context = event->context;

	if (context->present & WISP_CONTEXT_PREEMPT) {
		buffer_printf(out, " (preempt_count=%u", context->preempt_count);
		for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
			if (context->state & states[i].bit)
				buffer_printf(out, " %s", states[i].name);
		}
		buffer_put_char(out, ')');
	}
	for (u32 i = 0; i < context->frame_count; i++) {
		buffer_put_string(out, "\n\t=> ");
		render_symbol(out, stream, event->task, context_frame(context, i));
	}
}

void render_event_text(struct renderer *renderer, struct buffer *out, const struct event *event)
{
	put_time_and_cpu(out, event);
	put_task_column(renderer->stream, out, event);
	put_prepared(out, &names_of(renderer, event)->text);
	render_fields_text(renderer, out, event);
	if (event->flags & EVENT_LATE)
		buffer_put_string(out, " (late)");
	if (event->flags & EVENT_CLOCK_UNTRUSTED)
		buffer_put_string(out, " (clock untrusted)");
	if (event->context)
		put_context_text(renderer->stream, out, event);
	buffer_put_char(out, '\n');
}

static void put_stack_json(struct stream *stream, struct buffer *out, const struct event *event)
{
	buffer_put_string(out, ",\"stack\":[");
	for (u32 i = 0; i < event->context->frame_count; i++) {
		u64 address = context_frame(event->context, i);
		const struct symbol *symbol = stream_symbol(stream, event->task, address);

		buffer_printf(out, "%s{\"address\":\"0x%llx\",\"symbol\":", i ? "," : "", address);
		if (symbol)
			text_put_json(out, symbol->name, strlen(symbol->name));
		else
			buffer_put_string(out, "null");
		buffer_put_char(out, '}');
	}
	buffer_put_char(out, ']');
}

static void put_context_json(struct stream *stream, struct buffer *out, const struct event *event)
{
	const struct wisp_context_record *context = event->context;

	if (context->present & WISP_CONTEXT_PREEMPT) {
		buffer_printf(out, ",\"context\":{\"preempt_count\":%u", context->preempt_count);
		for (size_t i = 0; i < ARRAY_SIZE(states); i++)
			buffer_printf(out, ",\"%s\":%s", states[i].name,
				      context->state & states[i].bit ? "true" : "false");
		buffer_put_char(out, '}');
	}
	if (context->present & WISP_CONTEXT_STACK)
		put_stack_json(stream, out, event);
}

static __always_inline void put_id_json(struct buffer *out, const char *key, s32 id)
{
	buffer_put_string(out, key);
	if (id < 0)
		buffer_put_string(out, "null");
	else
		text_put_unsigned(out, id);
}

static void put_task_json(struct buffer *out, const struct task *task)
{
	put_id_json(out, ",\"pid\":", task->pid);
	put_id_json(out, ",\"tid\":", task->tid);
	buffer_put_string(out, ",\"comm\":");
	if (task->comm[0])
		text_put_json(out, task->comm, strlen(task->comm));
	else
		buffer_put_string(out, "null");
}

void render_event_json(struct renderer *renderer, struct buffer *out, const struct event *event)
{
	enum event_source source = event->gap ? event->gap->source : event->format->source;

	buffer_put_string(out, "{\"time\":");
	text_put_unsigned(out, event->time);
	put_id_json(out, ",\"cpu\":", event->cpu);
	if (event->gap) {
		struct task task = task_of_gap(renderer->stream, event->gap);

		put_task_json(out, &task);
		buffer_printf(out, ",\"from\":%llu,\"to\":%llu", event->gap->from, event->gap->to);
	} else {
		put_task_json(out, event->task);
	}
	buffer_put_string(out, source == SOURCE_USER ? ",\"source\":\"user\"" :
						       ",\"source\":\"kernel\"");
	put_prepared(out, &names_of(renderer, event)->json);
	buffer_put_string(out, ",\"fields\":");
	render_fields_json(renderer, out, event);
	if (renderer->cut_fields.size)
		buffer_printf(out, ",\"cut\":[%s]", buffer_string(&renderer->cut_fields));
	if (event->flags & EVENT_LATE)
		buffer_put_string(out, ",\"late\":true");
	if (event->flags & EVENT_CLOCK_UNTRUSTED)
		buffer_put_string(out, ",\"clock_untrusted\":true");
	if (event->context)
		put_context_json(renderer->stream, out, event);
	buffer_put_string(out, "}\n");
}
