/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Plans for kprobes and for --function. These say why they fail. */
#ifndef EVENTS_PROBES_H
#define EVENTS_PROBES_H

#include "events/btf.h"
#include "events/catalog.h"
#include "events/dynamic.h"
#include "events/spec.h"

/* With @quiet, it spares the search for a reason. */
int kprobe_plan(struct dynamic_group *group, struct kernel_types *types,
		const struct event_spec *spec, bool quiet, struct probe_plan *plan);

/* Appends a begin and an end for each function of that name. */
int function_plan(struct dynamic_group *group, struct kernel_types *types, const char *function,
		  probe_plans *plans);

#endif
