/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A file that is made from a trace. These say why they fail, once. */
#ifndef EXPORT_DESTINATION_H
#define EXPORT_DESTINATION_H

#include "util/buffer.h"

struct destination {
	const char *path;
	int fd;
	int error;
	struct buffer bytes; /* not written yet */
};

/* "-" is standard output. An existing file is kept as PATH.old; a trace is refused. */
int destination_open(struct destination *file, const char *path);

/* Both write the bytes and return the first error so far; the second only if there are many. */
int destination_flush(struct destination *file);
int destination_drain(struct destination *file);

int destination_close(struct destination *file);

#endif
