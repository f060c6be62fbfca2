// SPDX-License-Identifier: GPL-2.0-only
#include <trace/events/sched.h>

static void __maybe_unused test(void (*probe)(void *, struct task_struct *, bool))
{
	check_trace_callback_type_sched_process_exit(probe);
}
