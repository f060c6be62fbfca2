/* SPDX-License-Identifier: GPL-2.0-only */
/* LTTng-UST's twin of the events that the benchmark fires. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "provider.h"

#if !defined(BENCH_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench, packet, LTTNG_UST_TP_ARGS(uint32_t, port, uint32_t, len),
			   LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint32_t, port, port)
					       lttng_ust_field_integer(uint32_t, len, len)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
