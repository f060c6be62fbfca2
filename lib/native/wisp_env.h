/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What the ring and the interpreter need from their surroundings, outside the kernel.
 * kmod/wisp_env.h is its twin; the include path picks one.
 */
#ifndef WISP_ENV_H
#define WISP_ENV_H

#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

#ifndef likely
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#endif

/* Marks the functions that run inside a probe. */
#define __wisp_write_path

#ifndef __always_inline
#define __always_inline inline __attribute__((__always_inline__))
#endif

#define READ_ONCE(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#define barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define smp_rmb() __atomic_thread_fence(__ATOMIC_ACQUIRE) /* also orders later stores */
#define smp_wmb() __atomic_thread_fence(__ATOMIC_RELEASE) /* also orders earlier loads */
#define smp_load_acquire(p) __atomic_load_n(p, __ATOMIC_ACQUIRE) /* as the kernel's */
#define smp_store_release(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE) /* the same */

/* Tests define this first, to interrupt a writer or a reader at each numbered point. */
#ifndef wisp_race_point
#define wisp_race_point(point) ((void)0)
#endif

/* Natively a program sees no real memory: an address is an offset into @memory. */
struct wisp_env {
	u32 tid;
	u32 cpu;
	const char *comm; /* WISP_COMM_SIZE bytes, or NULL */
	const void *memory;
	size_t memory_size;
};

/* Strings are read in aligned pieces of this size. */
#define WISP_ENV_PIECE(user) 16

static inline bool wisp_env_read(const struct wisp_env *env, void *to, u64 from, u32 size,
				 bool user)
{
	(void)user;
	if (!from || from > env->memory_size || size > env->memory_size - from)
		return false;
	memcpy(to, (const char *)env->memory + from, size);
	return true;
}

static inline bool wisp_env_tid(const struct wisp_env *env, u64 *tid)
{
	*tid = env->tid;
	return true;
}

static inline bool wisp_env_local_tid(const struct wisp_env *env, const u64 *tid)
{
	(void)env;
	(void)tid;
	return true;
}

static inline u32 wisp_env_cpu(const struct wisp_env *env)
{
	return env->cpu;
}

static inline const char *wisp_env_comm(const struct wisp_env *env)
{
	return env->comm;
}

#endif
