// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "trace/reader.h"

struct stream *stream_open(char *const *paths, int count, const struct stream_hooks *hooks)
{
	static char *const default_path[] = { "trace.wisp" };
	struct stream *stream = xcalloc(1, sizeof(*stream));

	if (hooks)
		stream->hooks = *hooks;
	stream->tasks.hooks = &stream->hooks;
	stream->formats = format_table_new();
	stream->unpacker.formats = stream->formats;
	stream->totals.complete = true;
	stream->earliest = POSITION_MAX;
	tournament_init(&stream->runs);
	tournament_init(&stream->agenda);
	gap_formats_init(stream);
	metadata_init(stream);

	if (parts_sort(&stream->parts, count ? paths : default_path, count ?: 1) ||
	    !intake_open_next(stream)) {
		stream_close(stream);
		return NULL;
	}
	stream->rereadable = stream->input->seekable && strcmp(stream->parts.items->path, "-");
	intake_next(stream);
	return stream;
}

void stream_close(struct stream *stream)
{
	if (!stream)
		return;
	task_table_free(&stream->tasks);
	runs_clear(stream);
	agenda_clear(stream);
	tournament_free(&stream->runs);
	tournament_free(&stream->agenda);
	input_put(stream->input);
	parts_free(&stream->parts);
	metadata_free(stream);
	unpacker_free(&stream->unpacker);
	symbol_table_free(&stream->symbols);
	clock_map_free(&stream->clock);
	format_table_free(stream->formats);
	for (int kind = 0; kind < GAP_KINDS; kind++)
		format_free(stream->gap_formats[kind]);
	buffer_free(&stream->gap_payload);
	free(stream);
}

/* Nearly always, an event follows an event. This does that case of run_advance() in line. */
static __always_inline void advance(struct stream *stream, struct run *run)
{
	struct cursor *cursor = &run->cursor;
	const struct event_format *format;
	size_t left = cursor->end - cursor->at, header_size, size;
	u32 header, kind, id_and_size;
	bool is_long;

	run->last_position = run->position;
	if (unlikely(left < WISP_RECORD_LONG_HEADER_SIZE))
		return run_advance(stream, run);
	header = load_u32(cursor->at);
	id_and_size = load_u32(cursor->at + WISP_RECORD_HEADER_SIZE);
	kind = header & WISP_RECORD_KIND_MASK;
	is_long = kind == WISP_RECORD_LONG;
	format = stream->formats->by_id[is_long ? (u16)id_and_size : kind];
	if (unlikely(!format))
		return run_advance(stream, run);
	header_size = is_long ? WISP_RECORD_LONG_HEADER_SIZE : WISP_RECORD_HEADER_SIZE;
	size = is_long ? id_and_size >> 16 : format->fixed_size;
	if (unlikely(size < format->fixed_size || header_size + size > left))
		return run_advance(stream, run);

	cursor->time += header >> WISP_RECORD_KIND_BITS;
	run->record = (struct record){
		.format = format,
		.payload = cursor->at + header_size,
		.size = size,
		.tid = cursor->tid,
		.time = cursor->time,
	};
	cursor->at += header_size + size;
	if (format->flags & FORMAT_SWITCHES_TASK)
		cursor->tid = load_u32(run->record.payload + format->next_task_offset);
	run->position = max_u64(cursor->time + run->offset, run->position);
	tournament_update(&stream->runs, run->slot, run->position);
}

static __always_inline u64 task_key(const struct stream *stream, u32 tid)
{
	return (u64)stream->tasks.generation << 32 | tid;
}

static void find_task(struct stream *stream, struct run *run, u32 tid)
{
	if (run->head.source == SOURCE_USER)
		run->task =
			task_table_get_own(&stream->tasks, run->head.pid_ns, run->head.pid, tid);
	else
		run->task = task_table_get(&stream->tasks, tid, run->cursor.cpu);
	run->task_key = task_key(stream, tid);
}

/* Keeps track of who runs where, which tells the CPU of an application's event. */
static __always_inline void follow_cpu(struct stream *stream, struct run *run)
{
	struct event *event = &stream->event;

	if (run->head.source == SOURCE_USER) {
		if (event->cpu == NO_CPU && stream->follows_switches &&
		    !(event->flags & EVENT_LATE))
			event->cpu = run->task->cpu;
	} else if (event->format->flags & FORMAT_SWITCHES_TASK) {
		find_task(stream, run, run->cursor.tid);
		task_table_set_running(&stream->tasks, run->task, event->cpu, event->time);
	} else if (unlikely(!task_table_cpu(&stream->tasks, event->cpu)->running)) {
		task_table_set_running(&stream->tasks, run->task, event->cpu, event->time);
	}
}

static __always_inline const struct event *emit(struct stream *stream, struct run *run, u32 flags)
{
	const struct record *record = &run->record;
	u64 time = clock_map_nanoseconds(&stream->clock, run->position);
	struct known_task *task;

	if (unlikely(run->task_key != task_key(stream, record->tid)))
		find_task(stream, run, record->tid);
	task = run->task;
	if (unlikely(flags))
		time = max_u64(time, task->last_time);
	else
		stream->totals.last_time = time;
	task->last_time = time;
	if (unlikely(stream->clock.untrusted_after) &&
	    run->position > stream->clock.untrusted_after)
		flags |= EVENT_CLOCK_UNTRUSTED;
	if (unlikely(!stream->totals.events++))
		stream->totals.first_time = time;

	stream->event = (struct event){
		.time = time,
		.format = record->format,
		.format_index = GAP_KINDS + stream->formats->index_of[record->format->id],
		.task = &task->task,
		.cpu = run->cursor.cpu,
		.flags = flags,
		.payload = record->payload,
		.size = record->size,
		.context = record->context,
	};
	stream->current = run;
	follow_cpu(stream, run);
	return &stream->event;
}

/* The run's event lies before the last one that went out. */
static const struct event *emit_behind(struct stream *stream, struct run *run)
{
	if (run->position < stream->floor) {
		gap_count_overwritten(stream, 1);
		advance(stream, run);
		return NULL;
	}
	stream->totals.late++;
	return emit(stream, run, EVENT_LATE);
}

/* All that the usual event needs no thought of: the agenda, reading on, and lateness. */
static __attribute__((noinline)) const struct event *next_slowly(struct stream *stream)
{
	for (;;) {
		const struct contender *run = tournament_winner(&stream->runs);
		u64 due = tournament_winner(&stream->agenda)->position;

		stream->horizon = min_u64(due, stream->limit);
		if (run->position < stream->horizon && run->position >= stream->last_position) {
			stream->last_position = run->position;
			return emit(stream, run->item, 0);
		}
		if (run->position < stream->horizon) {
			if (emit_behind(stream, run->item))
				return &stream->event;
		} else if (due < stream->limit) {
			if (agenda_step(stream))
				return &stream->event;
		} else {
			task_table_sweep(&stream->tasks, stream->totals.last_time);
			if (!intake_next(stream))
				return NULL;
		}
	}
}

const struct event *stream_next(struct stream *stream)
{
	const struct contender *run;

	if (likely(stream->current))
		advance(stream, stream->current);
	run = tournament_winner(&stream->runs);
	if (likely(run->position < stream->horizon && run->position >= stream->last_position)) {
		stream->last_position = run->position;
		return emit(stream, run->item, 0);
	}
	stream->current = NULL;
	return next_slowly(stream);
}
