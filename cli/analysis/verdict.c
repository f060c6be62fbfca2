// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "analysis/verdict.h"

#include "analysis/latency.h"
#include "util/text.h"

static u64 distance(const struct run *run, u64 start)
{
	return max_u64(run->start, start) - min_u64(run->start, start);
}

static char *verdict_of(const struct span *span, u64 start)
{
	const struct run *ended = span->slowest.items, *open = span->unfinished.items;

	if (open && (!ended || distance(open, start) < distance(ended, start)))
		return xasprintf("open for %s: %s", human_duration(open->duration).text, open->why);
	if (!ended)
		return NULL;
	return xasprintf("%s: %s", human_duration(ended->duration).text, ended->why);
}

char *latency_verdict(const char *path, const char *span, u64 start)
{
	const struct latency_options options = {
		.spans = &span,
		.span_count = 1,
		.top = 1,
		.near = start ?: 1,
	};
	char *paths[] = { (char *)path };
	struct latency_report *report = latency_analyse(paths, 1, &options);
	char *verdict = NULL;

	if (!report)
		return NULL;
	if (report->spans.count)
		verdict = verdict_of(report->spans.items[0], start);
	latency_report_free(report);
	return verdict;
}
