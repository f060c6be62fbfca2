/* SPDX-License-Identifier: GPL-2.0-only */
/* Which tasks a recording is about. Deciding takes the same time however many there are. */
#ifndef WISP_SCOPE_H
#define WISP_SCOPE_H

#include <linux/cgroup.h>
#include <linux/sched.h>

#include "tracepoints.h"

struct wisp_recording;

struct wisp_scope {
	pid_t recorder; /* its own events would feed the trace */
	bool follow;
	unsigned long *processes; /* a bit for each tgid; NULL for all */
	struct cgroup *cgroup; /* NULL for all */
	struct wisp_hook switch_hook;
	struct wisp_hook move_hook;
};

int wisp_scope_add_process(struct wisp_scope *scope, u32 local_pid);
int wisp_scope_set_cgroup(struct wisp_scope *scope, int fd);
void wisp_scope_free(struct wisp_scope *scope);

int wisp_scope_attach(struct wisp_recording *recording);
void wisp_scope_detach(struct wisp_recording *recording);

/* Called by the task that forks, before @child runs. */
void wisp_scope_forked(struct wisp_scope *scope, struct task_struct *child);

/* Call with preemption off. */
static __always_inline bool wisp_scope_has(const struct wisp_scope *scope, struct task_struct *task)
{
	if (task->tgid == scope->recorder)
		return false;
	if (unlikely(scope->processes) && !test_bit(task->tgid, scope->processes))
		return false;
	return likely(!scope->cgroup) || task_under_cgroup_hierarchy(task, scope->cgroup);
}

/* Recording the whole machine leaves out the recorder, but not the interrupts that land on it. */
static __always_inline bool wisp_scope_has_interrupt(const struct wisp_scope *scope)
{
	return !in_task() && !scope->processes && !scope->cgroup;
}

#endif
