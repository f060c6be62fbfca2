// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "events/filter.h"
#include "record/roster.h"
#include "util/log.h"
#include "util/map.h"

/* An event that is on. Probes with equal formats share an id, and go on and off together. */
struct active_event {
	const struct event_format *format;
	ARRAY(u64) probes; /* the identities of their plans */
	u64 filter;
	bool dynamic;
};

/* A request, kept for the events of modules that are loaded later. */
struct wish {
	char *events;
	char *filter;
	bool on;
};

struct roster {
	struct module *module;
	struct format_table *formats;
	struct catalog *catalog;
	struct kernel_source *source;
	struct store *store;
	const struct record_clock *clock;
	probe_plans plans;
	ARRAY(struct active_event) active;
	ARRAY(struct wish) wishes;
	size_t applied_wishes;
	bool module_loaded;
};

struct roster *roster_new(struct module *module, struct format_table *formats)
{
	struct roster *set = xcalloc(1, sizeof(*set));
	u32 count;
	const struct compiled_probe *probes = module_probes(module, &count);

	set->module = module;
	set->formats = formats;
	set->catalog = catalog_open(probes, count);
	if (set->catalog)
		return set;
	free(set);
	return NULL;
}

static void drop_wishes(struct roster *set, size_t from)
{
	while (set->wishes.count > from) {
		struct wish *wish = &set->wishes.items[--set->wishes.count];

		free(wish->events);
		free(wish->filter);
	}
}

static void drop_plans(struct roster *set)
{
	probe_plans_free(&set->plans);
	set->plans = (probe_plans){};
	drop_wishes(set, set->applied_wishes);
}

void roster_free(struct roster *set)
{
	if (!set)
		return;
	array_for_each(event, &set->active) {
		if (event->dynamic)
			kernel_source_disable(set->source, event->format->id, true);
		array_free(&event->probes);
	}
	array_free(&set->active);
	drop_plans(set);
	drop_wishes(set, 0);
	array_free(&set->wishes);
	catalog_close(set->catalog);
	free(set);
}

/* Keeps each item of the list apart. Commas between parentheses belong to a capture. */
static void add_wishes(struct roster *set, const char *events, const char *filter, bool on)
{
	const char *start = events;
	int depth = 0;

	for (const char *at = events;; at++) {
		depth += (*at == '(') - (*at == ')');
		if (*at && (*at != ',' || depth))
			continue;
		*array_append(&set->wishes) = (struct wish){ xstrndup(start, at - start),
							     filter ? xstrdup(filter) : NULL, on };
		if (!*at)
			return;
		start = at + 1;
	}
}

int roster_plan(struct roster *set, const char *events, const char *filter)
{
	int err = catalog_plan_events(set->catalog, events, filter, &set->plans);

	if (err)
		drop_plans(set);
	else
		add_wishes(set, events, filter, true);
	return err;
}

int roster_plan_function(struct roster *set, const char *function)
{
	return catalog_plan_function(set->catalog, function, &set->plans);
}

bool roster_has_planned(const struct roster *set, const char *events)
{
	array_for_each(plan, &set->plans) {
		if (event_list_matches(events, plan->format->name))
			return true;
	}
	return false;
}

static int plan_silently(struct roster *set, const char *events, const char *filter,
			 probe_plans *plans)
{
	struct buffer complaints = {};
	int err;

	log_capture(&complaints);
	err = catalog_plan_events(set->catalog, events, filter, plans);
	log_capture(NULL);
	buffer_free(&complaints);
	return err;
}

/* These can only be the kernel's, and planning a probe twice would create it twice. */
static bool is_probe(const char *events)
{
	return strstr(events, "kprobe:") || strstr(events, "kretprobe:");
}

bool roster_can_plan(struct roster *set, const char *events)
{
	probe_plans plans = {};
	bool known = is_probe(events) || strchr(events, '(') ||
		     !plan_silently(set, events, NULL, &plans);

	probe_plans_free(&plans);
	return known;
}

int roster_check_filter(const struct roster *set, const char *events, const char *filter)
{
	array_for_each(plan, &set->plans) {
		struct payload_filter *compiled;

		if (!event_list_matches(events, plan->format->name))
			continue;
		compiled = payload_filter_new(filter, plan->format, false);
		if (!compiled)
			return -EINVAL;
		payload_filter_free(compiled);
	}
	return 0;
}

static u64 hash_program(const struct wisp_program *program)
{
	return hash_bytes(program->insns, program->insn_count * sizeof(*program->insns)) * 31 +
	       hash_bytes(program->strings, program->strings_size);
}

static struct active_event *find_probe(const struct roster *set, u64 identity)
{
	array_for_each(event, &set->active) {
		array_for_each(probe, &event->probes) {
			if (*probe == identity)
				return event;
		}
	}
	return NULL;
}

static struct active_event *find_id(const struct roster *set, u16 id)
{
	array_for_each(event, &set->active) {
		if (event->format->id == id)
			return event;
	}
	return NULL;
}

static void announce(struct roster *set, const struct active_event *event, bool on)
{
	if (set->store)
		store_put_switch(set->store, (struct event_switch){ record_clock_now(set->clock),
								    event->format->id, on });
}

static void forget(struct roster *set, struct active_event *event)
{
	struct active_event *end = set->active.items + --set->active.count;

	announce(set, event, false);
	array_free(&event->probes);
	memmove(event, event + 1, (end - event) * sizeof(*event));
}

static void switch_off(struct roster *set, struct active_event *event)
{
	u16 id = event->format->id;
	bool wait = event->dynamic;

	forget(set, event);
	kernel_source_disable(set->source, id, wait);
}

/* An event that is on already takes the new filter, unless a glob or a set brought it along. */
static bool make_way(struct roster *set, const struct probe_plan *plan)
{
	struct active_event *event = find_probe(set, plan->identity);

	if (!event)
		return true;
	if (event->filter == hash_program(&plan->filter) ||
	    (plan->optional && !plan->filter.insn_count))
		return false;
	switch_off(set, event);
	return true;
}

/* Takes the plan's format. Returns the reason for a failure. */
static const char *switch_on(struct roster *set, struct probe_plan *plan)
{
	struct probe_plan request = *plan;
	const struct event_format *format;
	struct active_event *event;

	if (!make_way(set, plan))
		return NULL;
	format = format_table_add(set->formats, plan->format);
	plan->format = NULL;
	if (!format)
		return "the recording has no event ids left";
	request.format = (struct event_format *)format;
	if (kernel_source_enable(set->source, &request, format->id))
		return module_error(set->module);
	event = find_id(set, format->id);
	if (!event) {
		event = array_append(&set->active);
		event->format = format;
		announce(set, event, true);
	}
	event->filter = hash_program(&plan->filter);
	event->dynamic |= plan->dynamic;
	*array_append(&event->probes) = plan->identity;
	return NULL;
}

/* Short ids go to the first formats, so the hot events come first. */
static int rank(const struct probe_plan *plan)
{
	return plan->kind == WISP_PROBE_COMPILED ? 0 : 1;
}

static int switch_on_all(struct roster *set)
{
	struct buffer skipped = {};
	u32 skipped_count = 0;
	int err = 0;

	for (int turn = 0; turn < 2; turn++) {
		array_for_each(plan, &set->plans) {
			const char *reason;
			char *name;

			if (err || rank(plan) != turn)
				continue;
			name = xstrdup(plan->format->name);
			reason = switch_on(set, plan);
			if (reason && !plan->optional) {
				log_error("cannot record %s: %s", name, reason);
				err = -EIO;
			} else if (reason) {
				buffer_printf(&skipped, "\n  %s: %s", name, reason);
				skipped_count++;
			}
			free(name);
		}
	}
	if (skipped_count && !err)
		log_warning("skipped %u of %zu events:%s", skipped_count, set->plans.count,
			    buffer_string(&skipped));
	buffer_free(&skipped);
	return err;
}

int roster_apply(struct roster *set, struct kernel_source *source)
{
	size_t before = set->active.count;
	int err;

	set->source = source;
	err = switch_on_all(set);
	if (!err && set->plans.count && !set->active.count) {
		log_error("none of those events can be recorded; 'wisp list' shows others");
		err = -EIO;
	}
	while (err && set->active.count > before)
		switch_off(set, &set->active.items[set->active.count - 1]);
	if (!err)
		set->applied_wishes = set->wishes.count;
	drop_plans(set);
	return err;
}

void roster_announce(struct roster *set, struct store *store,
			const struct record_clock *clock)
{
	ARRAY(struct event_switch) switches = {};
	u64 now = record_clock_now(clock);

	set->store = store;
	set->clock = clock;
	array_for_each(event, &set->active)
		*array_append(&switches) = (struct event_switch){ now, event->format->id, true };
	store->put(store, parcel_of_switches(switches.items, switches.count));
	array_free(&switches);
}

int roster_disable(struct roster *set, const char *events)
{
	size_t before = set->active.count;

	for (size_t i = before; i--;) {
		struct active_event *event = &set->active.items[i];

		if (event_list_matches(events, event->format->name))
			switch_off(set, event);
	}
	if (set->active.count == before) {
		log_error(
			"no kernel event that is on matches '%s'; 'wisp status NAME' lists them, and -u is for an application's",
			events);
		return -EINVAL;
	}
	/* A wish that is taken back word for word need not be kept. */
	for (size_t i = set->wishes.count; i--;) {
		struct wish *wish = &set->wishes.items[i];

		if (strcmp(wish->events, events))
			continue;
		free(wish->events);
		free(wish->filter);
		memmove(wish, wish + 1, (--set->wishes.count - i) * sizeof(*wish));
	}
	add_wishes(set, events, NULL, false);
	set->applied_wishes = set->wishes.count;
	return 0;
}

static bool is_taken_back(const struct roster *set, const struct wish *wish, const char *name)
{
	while (++wish < set->wishes.items + set->wishes.count) {
		if (event_list_matches(wish->events, name))
			return true;
	}
	return false;
}

static void renew_wish(struct roster *set, const struct wish *wish)
{
	probe_plans plans = {};

	if (!wish->on || is_probe(wish->events))
		return;
	plan_silently(set, wish->events, wish->filter, &plans);
	array_for_each(plan, &plans) {
		if (!find_probe(set, plan->identity) &&
		    !is_taken_back(set, wish, plan->format->name))
			switch_on(set, plan);
	}
	probe_plans_free(&plans);
}

static void note_module(void *context, const char *name)
{
	struct roster *set = context;

	set->module_loaded = true;
}

static void note_event_gone(void *context, u16 id)
{
	struct active_event *event = find_id(context, id);

	if (event)
		forget(context, event);
}

void roster_read_news(struct roster *set)
{
	kernel_source_read_news(set->source,
				&(struct kernel_news){ set, note_module, note_event_gone });
	if (!set->module_loaded)
		return;
	set->module_loaded = false;
	set->store->put(set->store, parcel_new(PARCEL_MODULE_LOADED));
	catalog_refresh(set->catalog);
	array_for_each(wish, &set->wishes)
		renew_wish(set, wish);
}

u32 roster_count(const struct roster *set)
{
	return set->active.count;
}

void roster_list(const struct roster *set, struct buffer *out)
{
	const char *last = "";

	/* A function's two ends, and a system call's two ABIs, have one name. */
	array_for_each(event, &set->active) {
		if (strcmp(last, event->format->name))
			buffer_printf(out, "%s\n", event->format->name);
		last = event->format->name;
	}
}
