// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "events/nearest.h"
#include "util/text.h"

#define TOO_FAR (~0U)

static u32 distance_between(const char *typed, const char *name)
{
	size_t typed_length = strlen(typed);
	size_t length = strlen(name);
	size_t limit = min_u64(1 + typed_length / 4, 4);
	u32 distance = TOO_FAR;

	if (length <= typed_length + limit && typed_length <= length + limit)
		distance = edit_distance(typed, name);
	if (distance <= limit)
		return distance;
	/* Names that merely contain it come after all misspellings. */
	if (typed_length > 2 && strcasestr(name, typed))
		return limit + 1 + length - typed_length;
	return TOO_FAR;
}

void nearest_consider(struct nearest *nearest, const char *compared, const char *name)
{
	u32 distance = distance_between(nearest->typed, compared);
	u32 place = 0;

	for (; place < NEAREST_COUNT && nearest->names[place]; place++) {
		if (strcmp(nearest->names[place], name) == 0)
			return;
		if (distance < nearest->distances[place])
			break;
	}
	if (distance == TOO_FAR || place == NEAREST_COUNT)
		return;
	free(nearest->names[NEAREST_COUNT - 1]);
	for (u32 i = NEAREST_COUNT - 1; i > place; i--) {
		nearest->names[i] = nearest->names[i - 1];
		nearest->distances[i] = nearest->distances[i - 1];
	}
	nearest->names[place] = xstrdup(name);
	nearest->distances[place] = distance;
}

char *nearest_advice(struct nearest *nearest)
{
	struct buffer advice = {};

	for (u32 i = 0; i < NEAREST_COUNT && nearest->names[i]; i++) {
		bool last = i + 1 == NEAREST_COUNT || !nearest->names[i + 1];
		const char *joint = last ? " or " : ", ";

		buffer_printf(&advice, "%s%s%s", i ? joint : "\nDid you mean ", nearest->names[i],
			      last ? "?" : "");
		free(nearest->names[i]);
		nearest->names[i] = NULL;
	}
	buffer_string(&advice);
	return advice.bytes;
}
