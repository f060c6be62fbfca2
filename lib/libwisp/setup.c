// SPDX-License-Identifier: MIT
/* The rare steps that need system calls, made safe in any context. */
#include <pthread.h>
#include <sys/mman.h>

#include "internal.h"

/* The pid of the process in which a thread holds the lock: a child can tell that it is stale. */
static pid_t holder;

notrace bool wisp_setup_begin(struct setup *setup)
{
	const struct timespec pause = { .tv_nsec = 50000 };
	sigset_t all;
	pid_t self;

	if (wisp_self.in_setup)
		return false;
	setup->saved_errno = errno;
	sigfillset(&all);
	/* A seccomp filter may emulate the calls that follow. */
	sigdelset(&all, SIGSYS);
	pthread_sigmask(SIG_BLOCK, &all, &setup->signals);
	wisp_self.in_setup = true;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &setup->cancel_state);
	self = getpid();
	/* Sleeping, not spinning, lets a holder of lower priority run. */
	while (__atomic_exchange_n(&holder, self, __ATOMIC_ACQUIRE) == self)
		nanosleep(&pause, NULL);
	return true;
}

notrace void wisp_setup_end(const struct setup *setup)
{
	store_release(&holder, 0);
	pthread_setcancelstate(setup->cancel_state, NULL);
	wisp_self.in_setup = false;
	pthread_sigmask(SIG_SETMASK, &setup->signals, NULL);
	errno = setup->saved_errno;
}

notrace void *wisp_map_wiped(size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	/* Where this fails, the fork handler still covers fork(). */
	madvise(start, size, MADV_WIPEONFORK);
	return start;
}

notrace void wisp_disconnect(void *start, size_t size)
{
	(void)mmap(start, size, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

notrace bool wisp_populate(void *start, size_t size)
{
	size_t excess = (uintptr_t)start % (size_t)getpagesize();
	int saved_errno = errno;
	bool done;

	/* Kernels before 5.14 know no such advice. */
	done = !madvise((char *)start - excess, size + excess, MADV_POPULATE_WRITE) ||
	       errno == EINVAL;
	errno = saved_errno;
	return done;
}
