// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "events/catalog.h"
#include "events/sets.h"
#include "events/spec.h"

static const struct set_member latency[] = {
	{ "sched:sched_switch, sched:sched_waking, sched:sched_wakeup_new", 0 },
	{ "sched:sched_migrate_task", 0 },
	{ "irq:irq_handler_*, irq:softirq_*", 0 },
	{ "irq_vectors:local_timer_*, irq_vectors:reschedule_*, irq_vectors:call_function_*", 0 },
	{ "irq_vectors:irq_work_*", MEMBER_ONLY_COMPILED },
	{ "ipi:ipi_entry, ipi:ipi_exit", 0 },
	{ "syscalls:*", 0 },
	{ "software:*", 0 },
	{ "block:block_rq_complete", MEMBER_ALL_TASKS },
	{ "kprobe:throttle_cfs_rq(cfs_rq=$arg1)", MEMBER_ALL_TASKS },
	{ "kprobe:unthrottle_cfs_rq(cfs_rq=$arg1)", MEMBER_ALL_TASKS },
	{},
};

const struct set_member *event_set_find(const char *name)
{
	return strcmp(name, "latency") == 0 ? latency : NULL;
}

static bool set_has(const char *set, const char *name)
{
	for (const struct set_member *member = event_set_find(set); member && member->events;
	     member++)
		if (event_list_matches(member->events, name))
			return true;
	return false;
}

bool event_list_matches(const char *events, const char *name)
{
	event_specs specs = {};
	bool matches = false;

	event_specs_parse(events, &specs);
	array_for_each(spec, &specs)
		matches |= spec->kind == SPEC_SET ? set_has(spec->name, name) :
						    event_spec_matches(spec, name);
	event_specs_free(&specs);
	return matches;
}
