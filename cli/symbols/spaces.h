/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Where processes have their code. Pids here are those of the recorder's namespace. */
#ifndef SYMBOLS_SPACES_H
#define SYMBOLS_SPACES_H

#include "symbols/mapping.h"
#include "symbols/ranges.h"
#include "util/map.h"

struct space {
	u32 pid;
	bool stale; /* /proc may know better */
	bool gone;
	u64 quiet_until; /* /proc had no answer, and is not asked again before this time */
	struct layout *layout;
	struct layout *before_exec; /* events are drained late, and may be from then */
	struct address_ranges named;
};

/* Live processes and the last few thousand that have ended. A zeroed one is empty. */
struct spaces {
	struct map by_pid;
	size_t sweep_at;
};

/* Makes it if need be. It is good until the next call of one of the first two. */
struct space *spaces_get(struct spaces *spaces, u32 pid);
void spaces_fork(struct spaces *spaces, u32 parent_pid, u32 pid);
void spaces_free(struct spaces *spaces);

void space_exec(struct space *space);
void space_add(struct space *space, const struct code_mapping *mapping);
/* Adds what /proc shows, if the process is still there. */
void space_refresh(struct space *space);
/* Good until the space changes; or NULL. */
struct mapped_file *space_find(struct space *space, u64 address);

#endif
