/* SPDX-License-Identifier: GPL-2.0-only */
/* Events that differ only in their size. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM wisp_bench

#if !defined(WISP_BENCH_PAYLOAD_H) || defined(TRACE_HEADER_MULTI_READ)
#define WISP_BENCH_PAYLOAD_H

#include <linux/tracepoint.h>

#define WISP_PAYLOAD_EVENT(size)                                                    \
	TRACE_EVENT(wisp_payload_##size, TP_PROTO(const u8 *bytes), TP_ARGS(bytes), \
		    TP_STRUCT__entry(__array(u8, bytes, size)),                     \
		    TP_fast_assign(memcpy(__entry->bytes, bytes, size)),            \
		    TP_printk("%s", __print_hex(__entry->bytes, size)))

WISP_PAYLOAD_EVENT(4);
WISP_PAYLOAD_EVENT(16);
WISP_PAYLOAD_EVENT(64);
WISP_PAYLOAD_EVENT(256);

#endif

#undef TRACE_INCLUDE_PATH
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE payload
#include <trace/define_trace.h>
