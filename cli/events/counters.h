/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The events of the system "software": the two ends of a page fault, and clock samples. */
#ifndef EVENTS_COUNTERS_H
#define EVENTS_COUNTERS_H

#include "events/catalog.h"

/* NULL past the last. */
const char *counter_name(u32 index);
void counter_plan(u32 index, struct probe_plan *plan);

#endif
