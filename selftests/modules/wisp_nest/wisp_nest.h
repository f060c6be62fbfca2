/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM wisp_nest

#if !defined(WISP_NEST_H) || defined(TRACE_HEADER_MULTI_READ)
#define WISP_NEST_H

#include <linux/tracepoint.h>

/* clang-format off */
TRACE_EVENT(wisp_nest,
	TP_PROTO(u32 level, u32 number),
	TP_ARGS(level, number),
	TP_STRUCT__entry(__field(u32, level) __field(u32, number)),
	TP_fast_assign(__entry->level = level; __entry->number = number;),
	TP_printk("level=%u number=%u", __entry->level, __entry->number)
);
/* clang-format on */

/* Only the variant of wisp.ko has it. */
extern void (*wisp_race_hook)(int point);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#include <trace/define_trace.h>
