/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* "Did you mean": the few names that are nearest to a mistyped one. */
#ifndef EVENTS_NEAREST_H
#define EVENTS_NEAREST_H

#include "util/base.h"

#define NEAREST_COUNT 4

/* Zeroed but for @typed, it is empty. */
struct nearest {
	const char *typed;
	char *names[NEAREST_COUNT];
	u32 distances[NEAREST_COUNT];
};

/* Keeps a copy of @name if @compared, which is it or a part of it, is near enough. */
void nearest_consider(struct nearest *nearest, const char *compared, const char *name);

/* Empties @nearest. Returns "\nDid you mean A or B?" or "", to be freed. */
char *nearest_advice(struct nearest *nearest);

#endif
