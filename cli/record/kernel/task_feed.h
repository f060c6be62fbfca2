/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Merges the task records of all CPUs, so that the sink hears of a birth before the death. */
#ifndef RECORD_KERNEL_TASK_FEED_H
#define RECORD_KERNEL_TASK_FEED_H

#include "record/kernel/cpu_buffer.h"

struct task_feed {
	struct sink *sink;
	pthread_mutex_t lock;

	ARRAY(struct wisp_ring_reader *) rings;

	ARRAY(struct wisp_task_record) waiting;
	u64 lost;
};

void task_feed_init(struct task_feed *feed, struct sink *sink);
void task_feed_free(struct task_feed *feed);

/* Any thread may call these two. The second returns how many records have been lost so far. */
void task_feed_add(struct task_feed *feed, struct wisp_ring_reader *ring);
u64 task_feed_drain(struct task_feed *feed);

/* Describes every task that exists. */
int task_feed_list_all(struct task_feed *feed, struct link *link, int recording_fd);

/* Whether @ring has reached the point at which it asked for a wake-up. */
bool task_feed_is_due(const struct wisp_ring_reader *ring);

#endif
