// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Weak stand-ins for parts that are not there yet. */
#include "analysis/verdict.h"
#include "events/catalog.h"
#include "events/filter.h"
#include "trace/value.h"
#include "util/log.h"

#define WEAK __attribute__((weak))

WEAK struct catalog *catalog_open(const struct compiled_probe *probes, u32 probe_count)
{
	log_error("kernel events are not built yet; use --no-kernel");
	return NULL;
}

WEAK void catalog_close(struct catalog *catalog)
{
}

WEAK void catalog_refresh(struct catalog *catalog)
{
}

WEAK int catalog_plan_events(struct catalog *catalog, const char *events, const char *filter,
			     probe_plans *plans)
{
	return -ENOSYS;
}

WEAK int catalog_plan_function(struct catalog *catalog, const char *function, probe_plans *plans)
{
	return -ENOSYS;
}

WEAK void probe_plans_free(probe_plans *plans)
{
}

WEAK bool event_list_matches(const char *events, const char *name)
{
	return false;
}

WEAK int filter_check_syntax(const char *text)
{
	log_error("filters are not built yet");
	return -ENOSYS;
}

WEAK struct payload_filter *payload_filter_new(const char *text, const struct event_format *format,
					       bool quiet)
{
	return NULL;
}

WEAK bool payload_filter_accepts(struct payload_filter *filter, const u8 *payload, u32 size,
				 const struct wisp_env *env)
{
	return false;
}

WEAK bool payload_filter_accepts_values(struct payload_filter *filter,
					struct value (*read)(void *, const struct field_format *),
					void *context, const struct wisp_env *env)
{
	return false;
}

WEAK void payload_filter_free(struct payload_filter *filter)
{
}

WEAK char *latency_verdict(const char *path, const char *span, u64 start)
{
	return NULL;
}
