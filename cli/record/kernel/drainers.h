/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The threads that empty rings as they fill. Each serves a few CPUs of one NUMA node, from there. */
#ifndef RECORD_KERNEL_DRAINERS_H
#define RECORD_KERNEL_DRAINERS_H

#include "record/kernel/task_feed.h"

struct drainers {
	struct task_feed *tasks;
	struct sink *sink; /* NULL in overwrite mode, where only the tasks are drained */

	ARRAY(struct drainer *) threads;
};

int drainers_add(struct drainers *drainers, struct cpu_buffer *buffer);
/* Ends the threads. It can be called twice. */
void drainers_stop(struct drainers *drainers);

#endif
