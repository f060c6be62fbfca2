/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The files of tracefs, which is mounted if it has to be. Nothing here changes a setting. */
#ifndef EVENTS_TRACEFS_H
#define EVENTS_TRACEFS_H

#include <event-parse.h>

#include "util/base.h"

/* Returns a descriptor, or a negative errno value. */
int tracing_open(const char *path, int flags);
/* These return text to be freed, or NULL with errno set. */
char *tracing_read(const char *path);
char *tracing_read_format(const char *event);

/* Parses a format. A print fmt that libtraceevent cannot follow leaves only its first values. */
struct tep_event *tracing_parse(const char *format);
void tracing_event_free(struct tep_event *event);

#endif
