/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The kernel events that a recording has on, and the requests that led to them. */
#ifndef RECORD_EVENT_SET_H
#define RECORD_EVENT_SET_H

#include "record/kernel/source.h"
#include "record/store.h"

struct event_set;

/* These say why they fail. -EINVAL is the user's mistake. */
struct event_set *event_set_new(struct module *module, struct format_table *formats);
/* Removes dynamic events. The source must still be there. */
void event_set_free(struct event_set *set);

/* Works out what a request means, without touching the module. @filter may be NULL. */
int event_set_plan(struct event_set *set, const char *events, const char *filter);
int event_set_plan_function(struct event_set *set, const char *function);
/* Whether @events names one that is planned; whether the kernel has such events at all. */
bool event_set_has_planned(const struct event_set *set, const char *events);
bool event_set_can_plan(struct event_set *set, const char *events);
/* Whether each planned event that @events names has the fields that @filter asks for. */
int event_set_check_filter(const struct event_set *set, const char *events, const char *filter);

/* Enables what is planned, and names what it had to skip. A failure leaves none of it on. */
int event_set_apply(struct event_set *set, struct kernel_source *source);
/* Tells @store what is on, and from now on of each change. */
void event_set_announce(struct event_set *set, struct store *store,
			const struct record_clock *clock);

int event_set_disable(struct event_set *set, const char *events);
/* Takes in the events of modules that were loaded, and drops those of modules that went. */
void event_set_read_news(struct event_set *set);

u32 event_set_count(const struct event_set *set);
/* Appends the name of each event that is on, with a newline. */
void event_set_list(const struct event_set *set, struct buffer *out);

#endif
