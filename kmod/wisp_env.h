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
#ifdef WISP_RACE_POINTS
extern void (*wisp_race_hook)(int point);
#define wisp_race_point(point)                                 \
	do {                                                   \
		void (*hook)(int) = READ_ONCE(wisp_race_hook); \
		if (hook)                                      \
			hook(point);                           \
	} while (0)
#else
#define wisp_race_point(point) ((void)0)
#endif

struct wisp_env {
	struct pid_namespace *pid_ns; /* the recorder's */
};

/* Strings are read in aligned pieces of this size. KASAN reports any byte past a kernel one. */
#define WISP_ENV_PIECE(user) ((user) || !IS_ENABLED(CONFIG_KASAN) ? 64 : 1)

static __always_inline bool wisp_env_read(const struct wisp_env *env, void *to, u64 from, u32 size,
					  bool user)
{
	if (user)
		return !copy_from_user_nofault(to, u64_to_user_ptr(from), size);
	/* Not every architecture's no-fault read turns a user address away. */
	return from >= TASK_SIZE_MAX && !copy_from_kernel_nofault(to, (const void *)from, size);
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
