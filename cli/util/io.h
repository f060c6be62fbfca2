/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Whole reads and writes. */
#ifndef UTIL_IO_H
#define UTIL_IO_H

#include "util/base.h"

int write_all(int fd, const void *bytes, size_t size);

/* The contents of a file with a NUL after them, to be freed; or NULL with errno set. */
__printf(1, 2) char *read_file(const char *path_format, ...);

/* Writes @text to a file that exists, such as a setting in /proc or /sys. */
__printf(2, 3) int write_setting(const char *text, const char *path_format, ...);

#endif
