/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Where the functions of a program or library lie in its file. */
#ifndef EVENTS_BINARY_H
#define EVENTS_BINARY_H

#include "util/array.h"

typedef ARRAY(u64) file_offsets;

/* A path; or a name, of a program on PATH or of a library. To be freed. NULL if there is none. */
char *binary_find(const char *name);

/* Static functions may share a name, so there can be several. Says why it fails. */
int binary_function_offsets(const char *path, const char *function, file_offsets *offsets);

#endif
