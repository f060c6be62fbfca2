/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells the recorder who each tid is, through a ring that is never overwritten. */
#ifndef WISP_TASKS_H
#define WISP_TASKS_H

#include <wisp/record.h>

#include "tracepoints.h"

struct wisp_recording;

struct wisp_task_hooks {
	struct wisp_hook fork;
	struct wisp_hook rename;
	struct wisp_hook exec;
	struct wisp_hook exit;
};

int wisp_tasks_attach(struct wisp_recording *recording);
void wisp_tasks_detach(struct wisp_recording *recording);

/* Describes the task with the lowest tid from @tid on. False if there is none. */
bool wisp_tasks_find(const struct wisp_recording *recording, u32 tid,
		     struct wisp_task_record *record);

#endif
