/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Hears from the kernel of every fork, exec and mapping of code, through a perf event that counts
 * nothing. A program that lives for a millisecond is gone before /proc can be read.
 */
#ifndef SYMBOLS_MAP_WATCH_H
#define SYMBOLS_MAP_WATCH_H

#include "symbols/spaces.h"

struct map_watch;

/* Watches the CPUs that it may, which without privileges is none. */
struct map_watch *map_watch_new(void);
void map_watch_free(struct map_watch *watch);

/* Applies what has happened since the last call. What did not fit meanwhile is left to /proc. */
void map_watch_drain(struct map_watch *watch, struct spaces *spaces);

#endif
