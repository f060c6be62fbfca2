// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched.h>
#include <trace/events/task.h>

static void __maybe_unused test(void (*probe)(void *, struct task_struct *, u64))
{
	check_trace_callback_type_task_newtask(probe);
}
