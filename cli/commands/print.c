// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <unistd.h>

#include "commands/command.h"
#include "trace/render.h"
#include "util/log.h"

#define FLUSH_AT (128U << 10)

enum {
	OPTION_JSON = 256,
};

static const struct command_option options[] = { { OPTION_JSON, "json", NULL,
						   "one JSON object a line" },
						 {} };

struct output {
	struct buffer text;
	int error;
};

static void flush(void *context)
{
	struct output *output = context;

	if (!output->error)
		output->error = buffer_flush(&output->text, STDOUT_FILENO);
}

static int run(int argc, char **argv)
{
	struct output output = {};
	struct stream_hooks hooks = { .context = &output, .idle = flush };
	struct renderer *renderer;
	const struct event *event;
	struct stream *stream;
	bool json = false;

	while (command_next_option(&print_command, argc, argv))
		json = true;
	stream = stream_open(argv + optind, argc - optind, &hooks);
	if (!stream)
		return EXIT_FAILURE;
	renderer = renderer_new(stream);
	while (!output.error && (event = stream_next(stream))) {
		(json ? render_event_json : render_event_text)(renderer, &output.text, event);
		if (output.text.size >= FLUSH_AT)
			flush(&output);
	}
	flush(&output);
	if (output.error && output.error != -EPIPE)
		log_error("cannot write to standard output: %s", strerror(-output.error));
	buffer_free(&output.text);
	renderer_free(renderer);
	stream_close(stream);
	return output.error ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command print_command = {
	.name = "print",
	.arguments = "[OPTIONS] [FILE...]",
	.summary = "Show a trace's events in time order",
	.examples = "wisp print\n",
	.options = options,
	.run = run,
};
