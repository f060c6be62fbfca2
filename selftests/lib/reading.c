// SPDX-License-Identifier: GPL-2.0-only
#include <assert.h>
#include <stdio.h>

#include "reading.h"
#include "util/log.h"

static void task_freed(void *context, struct task *task)
{
	struct reading *reading = context;

	reading->living -= !!task->data;
}

static void event_switched(void *context, const struct event_format *format, bool on, u64 time)
{
	struct reading *reading = context;

	reading->switch_count++;
}

static void see(struct reading *reading, struct stream *stream, const struct event *event)
{
	struct seen_event *seen = array_append(event->gap ? &reading->gaps : &reading->events);

	seen->time = event->time;
	seen->cpu = event->cpu;
	seen->flags = event->flags;
	snprintf(seen->name, sizeof(seen->name), "%s", event_name(stream, event));
	if (event->format->field_count)
		seen->value = event_value(stream, event, event->format->fields).integer;
	if (event->gap) {
		seen->gap = *event->gap;
		return;
	}
	if (!event->task->data) {
		event->task->data = (void *)(size_t)++reading->lives;
		reading->most_living = max_u64(reading->most_living, ++reading->living);
	}
	seen->task = *event->task;
	seen->life = (size_t)event->task->data;
}

void read_files(struct reading *reading, char *const *paths, int count)
{
	struct stream_hooks hooks = {
		.context = reading,
		.task_freed = task_freed,
		.event_switched = event_switched,
	};
	const struct event *event;
	struct stream *stream;

	reading_free(reading);
	log_capture(&reading->messages);
	stream = stream_open(paths, count, &hooks);
	if (stream) {
		while ((event = stream_next(stream)))
			see(reading, stream, event);
		reading->opened = true;
		reading->totals = *stream_totals(stream);
		stream_close(stream);
	}
	log_capture(NULL);
}

void read_piped(struct reading *reading, const char *command)
{
	FILE *pipe = popen(command, "r");
	char path[32];

	assert(pipe);
	snprintf(path, sizeof(path), "/dev/fd/%d", fileno(pipe));
	read_trace(reading, path);
	pclose(pipe);
}

void reading_free(struct reading *reading)
{
	array_free(&reading->events);
	array_free(&reading->gaps);
	buffer_free(&reading->messages);
	*reading = (struct reading){};
}

bool reading_says(struct reading *reading, const char *words)
{
	return strstr(buffer_string(&reading->messages), words);
}

bool readings_agree(const struct reading *a, const struct reading *b)
{
	if (a->events.count != b->events.count)
		return false;
	for (size_t i = 0; i < a->events.count; i++) {
		const struct seen_event *x = &a->events.items[i], *y = &b->events.items[i];

		if (x->time != y->time || x->value != y->value || x->cpu != y->cpu ||
		    x->life != y->life || x->task.tid != y->task.tid || strcmp(x->name, y->name) ||
		    strcmp(x->task.comm, y->task.comm))
			return false;
	}
	return true;
}
