/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the ring and the interpreter need from their surroundings, in the kernel.
 * lib/native/wisp_env.h is its twin; the include path picks one.
 */
#ifndef WISP_ENV_H
#define WISP_ENV_H

#include <linux/pid_namespace.h>
#include <linux/sched.h>
#include <linux/string.h>
#include <linux/uaccess.h>

/* Marks the functions that run inside a probe. No kprobe can be put in this section. */
#define __wisp_write_path notrace __section(".kprobes.text")

/* A test build calls a test module at each race point, which interrupts the writer there. */
#ifdef WISP_RACE_HOOK
typedef void (*wisp_race_hook_fn)(int point);
extern wisp_race_hook_fn wisp_race_hook;
#define wisp_race_point(point)                                           \
	do {                                                             \
		typeof(wisp_race_hook) hook = READ_ONCE(wisp_race_hook); \
		if (hook)                                                \
			hook(point);                                     \
	} while (0)
#else
#define wisp_race_point(point) ((void)0)
#endif

struct wisp_env {
	struct pid_namespace *pid_ns; /* the recorder's */
};

/* Strings are read in aligned pieces of this size. KASAN reports any byte past a kernel one. */
#define WISP_ENV_PIECE(user) ((user) || !IS_ENABLED(CONFIG_KASAN) ? 64 : 1)

/* A bit for each of task, softirq, interrupt and NMI that is inside a read. */
DECLARE_PER_CPU(u8, wisp_env_reading);

/*
 * A read can fire events, such as a page fault's. Their own reads fail at once, or the cost of a
 * program would grow as a power of its length.
 */
static __always_inline bool wisp_env_read(const struct wisp_env *env, void *to, u64 from, u32 size,
					  bool user)
{
	u8 reading = __this_cpu_read(wisp_env_reading), level = BIT(interrupt_context_level());
	bool done;

	if (reading & level)
		return false;
	__this_cpu_write(wisp_env_reading, reading | level);
	barrier();
	/* Not every architecture's no-fault read turns a user address away. */
	if (user)
		done = !copy_from_user_nofault(to, u64_to_user_ptr(from), size);
	else
		done = from >= TASK_SIZE_MAX &&
		       !copy_from_kernel_nofault(to, (const void *)from, size);
	barrier();
	__this_cpu_write(wisp_env_reading, reading);
	return done;
}

/* Probes run with preemption off, which is an RCU read-side section. */
static __always_inline bool wisp_env_local_tid(const struct wisp_env *env, u64 *tid)
{
	if (env->pid_ns == &init_pid_ns || !*tid)
		return true;
	if (*tid > PID_MAX_LIMIT)
		return false;
	*tid = pid_nr_ns(find_pid_ns(*tid, &init_pid_ns), env->pid_ns);
	return *tid;
}

static __always_inline bool wisp_env_tid(const struct wisp_env *env, u64 *tid)
{
	*tid = current->pid;
	return wisp_env_local_tid(env, tid);
}

static __always_inline u32 wisp_env_cpu(const struct wisp_env *env)
{
	return smp_processor_id();
}

static __always_inline const char *wisp_env_comm(const struct wisp_env *env)
{
	return current->comm;
}

#endif
