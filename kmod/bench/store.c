// SPDX-License-Identifier: GPL-2.0-only
/*
 * The bare store: the least that a tracer can do. A probe writes the cycle counter and two words,
 * or the payload, to an array of its CPU that nobody reads.
 */
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/timex.h>

#include <trace/events/kmem.h>
#include <trace/events/sched.h>
#include <trace/events/syscalls.h>

#include "loop.h"
#include "payload.h"
#include "store.h"

#define WORD_SLOTS 1024
#define PAYLOAD_SLOTS 64

struct word_slot {
	u64 time;
	unsigned long first, second;
};

struct payload_slot {
	u64 time;
	u8 bytes[WISP_BENCH_MAX_PAYLOAD];
};

struct store {
	unsigned long hits;
	union {
		struct word_slot words[WORD_SLOTS];
		struct payload_slot payloads[PAYLOAD_SLOTS];
	};
};

static struct store __percpu *stores;

/*
 * A probe that is interrupted or migrates may spoil a slot, but stays within the array, and the
 * count is exact.
 */
static __always_inline void store_words(void *data, unsigned long first, unsigned long second)
{
	struct store __percpu *store = (__force struct store __percpu *)(unsigned long)data;
	unsigned long hit = this_cpu_inc_return(store->hits);
	struct word_slot *slot = &raw_cpu_ptr(store)->words[hit % WORD_SLOTS];

	slot->time = get_cycles();
	slot->first = first;
	slot->second = second;
}

static __always_inline void store_payload(void *data, const u8 *bytes, size_t size)
{
	struct store __percpu *store = (__force struct store __percpu *)(unsigned long)data;
	unsigned long hit = this_cpu_inc_return(store->hits);
	struct payload_slot *slot = &raw_cpu_ptr(store)->payloads[hit % PAYLOAD_SLOTS];

	slot->time = get_cycles();
	memcpy(slot->bytes, bytes, size);
}

static void on_kfree(void *data, unsigned long call_site, const void *ptr)
{
	store_words(data, call_site, (unsigned long)ptr);
}

static void on_sys_enter(void *data, struct pt_regs *regs, long id)
{
	store_words(data, (unsigned long)regs, id);
}

static void on_sys_exit(void *data, struct pt_regs *regs, long ret)
{
	store_words(data, (unsigned long)regs, ret);
}

static void on_sched_switch(void *data, bool preempt, struct task_struct *prev,
			    struct task_struct *next, unsigned int prev_state)
{
	store_words(data, prev->pid, next->pid);
}

#define PAYLOAD_PROBE(size)                                             \
	static void on_wisp_payload_##size(void *data, const u8 *bytes) \
	{                                                               \
		store_payload(data, bytes, size);                       \
	}

PAYLOAD_PROBE(4)
PAYLOAD_PROBE(16)
PAYLOAD_PROBE(64)
PAYLOAD_PROBE(256)

struct probe {
	const char *name;
	void *function; /* NULL on a kernel whose tracepoint has other arguments */
	struct tracepoint *tracepoint;
	const struct file *owner; /* under owners_lock; NULL while detached */
};

#define FITS(event) __same_type(check_trace_callback_type_##event, void(typeof(&on_##event)))
#define PROBE(event, known)                                    \
	{                                                      \
#event, FITS(event) ? on_##event : NULL, known \
	}

static struct probe probes[] = {
	PROBE(kfree, NULL),
	PROBE(sys_enter, NULL),
	PROBE(sys_exit, NULL),
	PROBE(sched_switch, NULL),
	PROBE(wisp_payload_4, &__tracepoint_wisp_payload_4),
	PROBE(wisp_payload_16, &__tracepoint_wisp_payload_16),
	PROBE(wisp_payload_64, &__tracepoint_wisp_payload_64),
	PROBE(wisp_payload_256, &__tracepoint_wisp_payload_256),
};

static DEFINE_MUTEX(owners_lock);

static struct probe *find_probe(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		if (!strcmp(probes[i].name, name))
			return &probes[i];
	}
	return NULL;
}

int wisp_bench_store_attach(const struct file *owner, const char *name)
{
	struct probe *probe = find_probe(name);
	int err = -EBUSY;

	if (!probe || !probe->tracepoint || !probe->function)
		return -ENOENT;
	mutex_lock(&owners_lock);
	if (!probe->owner)
		err = tracepoint_probe_register(probe->tracepoint, probe->function,
						(void *)(__force unsigned long)stores);
	if (!err)
		probe->owner = owner;
	mutex_unlock(&owners_lock);
	return err;
}

void wisp_bench_store_detach(const struct file *owner)
{
	mutex_lock(&owners_lock);
	for (struct probe *probe = probes; probe < probes + ARRAY_SIZE(probes); probe++) {
		if (probe->owner != owner)
			continue;
		tracepoint_probe_unregister(probe->tracepoint, probe->function,
					    (void *)(__force unsigned long)stores);
		probe->owner = NULL;
	}
	mutex_unlock(&owners_lock);
}

u64 wisp_bench_store_hits(void)
{
	unsigned int cpu;
	u64 hits = 0;

	for_each_possible_cpu(cpu)
		hits += READ_ONCE(per_cpu_ptr(stores, cpu)->hits);
	return hits;
}

static void note_tracepoint(struct tracepoint *tracepoint, void *unused)
{
	struct probe *probe = find_probe(tracepoint->name);

	if (probe)
		probe->tracepoint = tracepoint;
}

int wisp_bench_store_init(void)
{
	stores = alloc_percpu(struct store);
	if (!stores)
		return -ENOMEM;
	for_each_kernel_tracepoint(note_tracepoint, NULL);
	return 0;
}

/* An open file pins the module, so every probe is detached by now; one may still be running. */
void wisp_bench_store_exit(void)
{
	tracepoint_synchronize_unregister();
	free_percpu(stores);
}
