// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "event.h"
#include "notify.h"

/* Letting go of a perf counter takes grace periods. For more events than this, we hurry them. */
#define LARGE_BATCH 16

static const struct wisp_probe_ops *const probe_kinds[] = {
	[WISP_PROBE_COMPILED] = &wisp_compiled_ops,
	[WISP_PROBE_BRIDGE] = &wisp_bridge_ops,
	[WISP_PROBE_COUNTER] = &wisp_counter_ops,
	[WISP_PROBE_DIRECT] = &wisp_direct_ops,
	[WISP_PROBE_SYSCALL_ENTER] = &wisp_syscall_enter_ops,
	[WISP_PROBE_SYSCALL_EXIT] = &wisp_syscall_exit_ops,
};

/* Events that are off and detached, under wisp_lock. */
static LIST_HEAD(retired_events);
static struct workqueue_struct *reaper_queue;

struct wisp_event *wisp_event_new(struct wisp_recording *recording, u16 id, bool all_tasks)
{
	struct wisp_event *event = kzalloc(sizeof(*event), GFP_KERNEL_ACCOUNT);

	if (!event)
		return NULL;
	event->recording = recording;
	event->cpus = recording->cpus;
	event->id = id;
	event->kind = id <= WISP_RECORD_LAST_SHORT ? id : WISP_RECORD_LONG;
	event->audience = all_tasks ? WISP_AUDIENCE_ALL : WISP_AUDIENCE_SCOPE;
	event->comparison.slot = WISP_COMPARE_NOTHING;
	return event;
}

void wisp_event_free(struct wisp_event *event)
{
	kfree(event->filter.insns);
	kfree(event->filter.strings);
	kfree(event->capture.insns);
	kfree(event);
}

void wisp_event_set_slots(struct wisp_event *event, u32 count)
{
	wisp_comparison_from(&event->comparison, &event->filter, count);
	/* In any other namespace, the tid has to be looked up. */
	if (event->comparison.slot == WISP_COMPARE_TID && event->recording->env.pid_ns != &init_pid_ns)
		event->comparison.slot = WISP_COMPARE_NOTHING;
}

/* Probes read the rest of the event only after it was published to them, by attach(). */
static void switch_event(struct wisp_event *event, bool on)
{
	WRITE_ONCE(event->on, on);
	WRITE_ONCE(event->plain, on && !event->needs_slow_path);
}

static void detach(struct wisp_event *event)
{
	switch_event(event, false);
	if (event->ops->detach)
		event->ops->detach(event);
	wisp_hook_detach(&event->hook);
}

static int check_event(struct wisp_event *event, enum wisp_probe_kind kind, const char **reason)
{
	if (kind >= ARRAY_SIZE(probe_kinds) || !probe_kinds[kind])
		*reason = "unknown kind of probe";
	else if (event->id < WISP_RECORD_FIRST_SHORT)
		*reason = "the id is reserved";
	else if (event->filter.insn_count)
		*reason = wisp_filter_verify(&event->filter);
	return *reason ? -EINVAL : 0;
}

int wisp_event_enable(struct wisp_event *event, enum wisp_probe_kind kind,
		      const struct wisp_probe_request *request, const char **reason)
{
	struct wisp_recording *recording = event->recording;
	int err = check_event(event, kind, reason);

	lockdep_assert_held(&wisp_lock);
	err = err ?: xa_insert(&recording->events, event->id, event, GFP_KERNEL_ACCOUNT);
	if (err) {
		if (err == -EBUSY)
			*reason = "the id is in use";
		wisp_event_free(event);
		return err;
	}

	event->ops = probe_kinds[kind];
	event->needs_slow_path = event->filter.insn_count || recording->context ||
				 recording->monotonic;
	err = event->ops->attach(event, request, reason);
	if (err)
		wisp_event_reap_later(wisp_event_disable(recording, event->id));
	else
		switch_event(event, recording->running);
	return err;
}

struct wisp_event *wisp_event_disable(struct wisp_recording *recording, u16 id)
{
	struct wisp_event *event = xa_erase(&recording->events, id);

	lockdep_assert_held(&wisp_lock);
	if (event)
		detach(event);
	return event;
}

static void reap(struct list_head *events)
{
	struct wisp_event *event, *next;
	unsigned int released = 0;

	list_for_each_entry(event, events, reaper_link) {
		if (!event->ops->release)
			continue;
		if (++released == LARGE_BATCH)
			rcu_expedite_gp();
		event->ops->release(event);
	}
	if (released >= LARGE_BATCH)
		rcu_unexpedite_gp();

	wisp_wait_for_probes();
	list_for_each_entry_safe(event, next, events, reaper_link)
		wisp_event_free(event);
}

static void reap_retired(struct work_struct *work)
{
	LIST_HEAD(events);

	mutex_lock(&wisp_lock);
	list_splice_init(&retired_events, &events);
	mutex_unlock(&wisp_lock);
	reap(&events);
}

static DECLARE_WORK(reaper_work, reap_retired);

void wisp_event_reap_later(struct wisp_event *event)
{
	lockdep_assert_held(&wisp_lock);
	list_add_tail(&event->reaper_link, &retired_events);
	queue_work(reaper_queue, &reaper_work);
}

void wisp_event_reap_now(struct wisp_event *event)
{
	LIST_HEAD(events);

	list_add(&event->reaper_link, &events);
	reap(&events);
}

void wisp_events_set_running(struct wisp_recording *recording, bool running)
{
	struct wisp_event *event;
	unsigned long id;

	lockdep_assert_held(&wisp_lock);
	recording->running = running;
	xa_for_each(&recording->events, id, event)
		switch_event(event, running);
}

void wisp_events_disable_all(struct wisp_recording *recording)
{
	struct wisp_event *event;
	unsigned long id;

	wisp_events_set_running(recording, false);
	xa_for_each(&recording->events, id, event)
		wisp_event_reap_later(wisp_event_disable(recording, id));
}

void wisp_events_module_going(struct wisp_recording *recording, struct module *module)
{
	struct wisp_event *event;
	unsigned long id;

	xa_for_each(&recording->events, id, event) {
		if (event->hook.module != module)
			continue;
		wisp_event_reap_later(wisp_event_disable(recording, id));
		wisp_notify_event_gone(recording, id);
	}
}

void wisp_events_cpu_arrived(struct wisp_recording *recording, unsigned int cpu)
{
	struct wisp_event *event;
	unsigned long id;

	xa_for_each(&recording->events, id, event) {
		if (event->ops->cpu_arrived)
			event->ops->cpu_arrived(event, cpu);
	}
}

int __init wisp_events_init(void)
{
	reaper_queue = alloc_ordered_workqueue("wisp_reaper", 0);
	return reaper_queue ? 0 : -ENOMEM;
}

void wisp_events_exit(void)
{
	destroy_workqueue(reaper_queue);
}
