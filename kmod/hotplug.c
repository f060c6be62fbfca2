// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cpuhotplug.h>

#include "clock.h"
#include "event.h"
#include "hotplug.h"
#include "notify.h"

static enum cpuhp_state preparing_state;
static enum cpuhp_state online_state;

/* Runs on another CPU before @cpu starts, so its first event has a ring. */
static int cpu_preparing(unsigned int cpu, struct hlist_node *link)
{
	struct wisp_recording *recording = hlist_entry(link, struct wisp_recording, preparing_link);

	/* A tracer must not keep a CPU offline. If this fails, the recorder finds no buffer. */
	wisp_recording_add_cpu(recording, cpu);
	WRITE_ONCE(per_cpu_ptr(recording->cpus, cpu)->arrival_time,
		   wisp_clock(recording->monotonic));
	return 0;
}

static int cpu_arrived(unsigned int cpu, struct hlist_node *link)
{
	struct wisp_recording *recording = hlist_entry(link, struct wisp_recording, online_link);

	/* The rest needs wisp_lock and perf, which both nest outside the hotplug lock. */
	cpumask_set_cpu(cpu, recording->arrived_cpus);
	queue_work(system_highpri_wq, &recording->arrival_work);
	return 0;
}

/* The CPU ran for a while before its perf counters could be made again. */
static void admit_blindness(struct wisp_recording *recording, unsigned int cpu_number)
{
	struct wisp_cpu *cpu = per_cpu_ptr(recording->cpus, cpu_number);
	/* Pairs with the release in wisp_recording_add_cpu(). */
	struct wisp_buffer *buffer = smp_load_acquire(&cpu->buffer);

	if (!buffer || !cpu->has_event_rings || !recording->running)
		return;
	WRITE_ONCE(buffer->header->blind_from, READ_ONCE(cpu->arrival_time));
	/* Pairs with the recorder's acquire. */
	smp_store_release(&buffer->header->blind_to, wisp_clock(recording->monotonic));
}

static void welcome_cpus(struct work_struct *work)
{
	struct wisp_recording *recording = container_of(work, struct wisp_recording, arrival_work);
	unsigned int cpu;

	mutex_lock(&wisp_lock);
	for_each_cpu(cpu, recording->arrived_cpus) {
		cpumask_test_and_clear_cpu(cpu, recording->arrived_cpus);
		wisp_notify_cpu_added(recording, cpu);
		if (wisp_events_cpu_arrived(recording, cpu))
			admit_blindness(recording, cpu);
	}
	mutex_unlock(&wisp_lock);
}

void wisp_hotplug_prepare(struct wisp_recording *recording)
{
	INIT_WORK(&recording->arrival_work, welcome_cpus);
}

int wisp_hotplug_attach(struct wisp_recording *recording)
{
	int err = cpuhp_state_add_instance_nocalls(preparing_state, &recording->preparing_link);

	return err ?: cpuhp_state_add_instance_nocalls(online_state, &recording->online_link);
}

void wisp_hotplug_detach(struct wisp_recording *recording)
{
	if (!hlist_unhashed(&recording->online_link))
		cpuhp_state_remove_instance_nocalls(online_state, &recording->online_link);
	if (!hlist_unhashed(&recording->preparing_link))
		cpuhp_state_remove_instance_nocalls(preparing_state, &recording->preparing_link);
	cancel_work_sync(&recording->arrival_work);
}

int __init wisp_hotplug_init(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_BP_PREPARE_DYN, "trace/wisp:prepare",
					    cpu_preparing, NULL);

	if (state < 0)
		return state;
	preparing_state = state;

	state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "trace/wisp:online", cpu_arrived,
					NULL);
	if (state < 0) {
		cpuhp_remove_multi_state(preparing_state);
		return state;
	}
	online_state = state;
	return 0;
}

void wisp_hotplug_exit(void)
{
	cpuhp_remove_multi_state(online_state);
	cpuhp_remove_multi_state(preparing_state);
}
