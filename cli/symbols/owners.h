/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Which process the ids in a data block stand for. */
#ifndef SYMBOLS_OWNERS_H
#define SYMBOLS_OWNERS_H

#include <wisp/record.h>

#include "util/map.h"

struct owner {
	u32 tgid; /* as in the trace */
	u32 pid; /* in the recorder's namespace; 0 outside it */
	bool exited;
	bool swept;
};

/* Live tasks and the last few thousand that have exited. A zeroed one is empty. */
struct owners {
	struct map by_key;
	u32 exits;
};

/* With a @pid_ns, @id is a process's own id for itself. With 0, it is a tid as in records. */
static inline u64 owner_key(u32 pid_ns, u32 id)
{
	return (u64)pid_ns << 32 | id;
}

static inline const struct owner *owners_find(const struct owners *owners, u64 key)
{
	return map_get(&owners->by_key, key);
}

void owners_apply(struct owners *owners, const struct wisp_task_record *task);
void owners_free(struct owners *owners);

#endif
