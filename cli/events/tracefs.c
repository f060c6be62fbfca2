// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <fcntl.h>
#include <tracefs.h>
#include <unistd.h>

#include "events/tracefs.h"
#include "util/io.h"

static const char *tracing_folder(void)
{
	const char *folder;

	tracefs_set_loglevel(TEP_LOG_NONE);
	folder = tracefs_tracing_dir();
	if (!folder)
		errno = geteuid() ? EACCES : ENODEV;
	return folder;
}

int tracing_open(const char *path, int flags)
{
	const char *folder = tracing_folder();
	char *full;
	int fd;

	if (!folder)
		return -errno;
	full = xasprintf("%s/%s", folder, path);
	fd = open(full, flags | O_CLOEXEC);
	fd = fd < 0 ? -errno : fd;
	free(full);
	return fd;
}

char *tracing_read(const char *path)
{
	const char *folder = tracing_folder();

	return folder ? read_file("%s/%s", folder, path) : NULL;
}

char *tracing_read_format(const char *event)
{
	const char *folder = tracing_folder();
	int system_length = strcspn(event, ":");

	if (!folder)
		return NULL;
	return read_file("%s/events/%.*s/%s/format", folder, system_length, event,
			 event + system_length + 1);
}

struct tep_event *tracing_parse(const char *format)
{
	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;

	if (!tep)
		return NULL;
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(tep, sizeof(long));
	if (tep_parse_format(tep, &event, format, strlen(format), "") == 0 && event)
		return event;
	tep_free(tep);
	return NULL;
}

void tracing_event_free(struct tep_event *event)
{
	if (event)
		tep_free(event->tep);
}
