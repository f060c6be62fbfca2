// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <stdint.h>

#include "symbols/owners.h"

#define SWEEP_INTERVAL 8192

/* Frees those that had exited by the last sweep: their events may have been on their way. */
static void sweep(struct owners *owners)
{
	struct map old = owners->by_key;

	*owners = (struct owners){};
	map_for_each(entry, &old) {
		struct owner *owner = entry->value;

		if (owner->swept) {
			free(owner);
		} else {
			owner->swept = owner->exited;
			map_put(&owners->by_key, entry->key, owner);
		}
	}
	map_free(&old, NULL);
}

static void set(struct owners *owners, u64 key, const struct wisp_task_record *task, bool exited)
{
	struct owner owner = { .tgid = task->tgid, .pid = task->local_tgid, .exited = exited };

	if ((task->flags & WISP_TASK_KERNEL_THREAD) || owner.pid > INT32_MAX)
		owner.pid = 0;
	free(map_put(&owners->by_key, key, xmemdup(&owner, sizeof(owner))));
}

void owners_apply(struct owners *owners, const struct wisp_task_record *task)
{
	bool exited = task->change == WISP_TASK_EXIT;

	set(owners, owner_key(0, task->tid), task, exited);
	if (task->pid_ns && task->tid == task->tgid)
		set(owners, owner_key(task->pid_ns, task->own_tid), task, exited);
	if (task->change == WISP_TASK_EXEC && task->old_tid != task->tid)
		set(owners, owner_key(0, task->old_tid), task, true);
	if (exited && ++owners->exits >= max_u64(SWEEP_INTERVAL, owners->by_key.count / 8))
		sweep(owners);
}

void owners_free(struct owners *owners)
{
	map_free(&owners->by_key, free);
}
