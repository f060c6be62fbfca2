// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <unistd.h>

#include "events/listing.h"
#include "util/log.h"
#include "util/text.h"

#define WIDTH 100
#define HEADING_WIDTH 15

/* A run of names with their types, in a line or in a JSON array. */
struct row {
	struct listing *listing;
	size_t line_start;
	u32 count;
};

static char *describe_type(const struct field_format *field)
{
	static const char *const names[] = {
		[TYPE_BOOL] = "bool",	  [TYPE_FLOAT] = "float", [TYPE_ADDRESS] = "address",
		[TYPE_STRING] = "string", [TYPE_BYTES] = "bytes",
	};
	u32 bits = 8 * (field->element_size ?: field->size);
	const char *brackets = field->element_size ? "[]" : "";

	if (field->type > TYPE_SIGNED)
		return xasprintf("%s%s", names[field->type], brackets);
	return xasprintf("%c%u%s", field->type == TYPE_SIGNED ? 's' : 'u', bits, brackets);
}

static void put_text(struct listing *listing, const char *text)
{
	if (listing->json)
		text_put_json(&listing->out, text, strlen(text));
	else
		text_put_printable(&listing->out, text, strlen(text));
}

static struct row start_row(struct listing *listing, const char *heading, u32 count)
{
	struct row row = { .listing = listing, .line_start = listing->out.size };

	if (listing->json)
		buffer_printf(&listing->out, ",\"%s\":[", heading);
	else if (count)
		buffer_printf(&listing->out, "\n    %-*s", HEADING_WIDTH - 4, heading);
	return row;
}

/* Frees @type. */
static void add_to_row(struct row *row, char *type, const char *name)
{
	struct buffer *out = &row->listing->out;

	buffer_put_string(out, row->count ? "," : "");
	if (row->listing->json) {
		buffer_put_string(out, "{\"name\":");
		put_text(row->listing, name);
		buffer_put_string(out, ",\"type\":");
		put_text(row->listing, type);
		buffer_put_char(out, '}');
	} else {
		if (row->count &&
		    out->size - row->line_start + strlen(type) + strlen(name) + 2 > WIDTH) {
			row->line_start = out->size;
			buffer_printf(out, "\n%*s", HEADING_WIDTH - 1, "");
		}
		buffer_printf(out, "%s%s%s", row->count ? " " : "", type,
			      strchr(type, '*') ? "" : " ");
		put_text(row->listing, name);
	}
	row->count++;
	free(type);
}

static void end_row(const struct row *row)
{
	if (row->listing->json)
		buffer_put_char(&row->listing->out, ']');
}

static void put_fields(struct listing *listing, const struct event_format *format)
{
	struct row row = start_row(listing, "fields", format->field_count);

	for (u32 i = 0; i < format->field_count; i++)
		add_to_row(&row, describe_type(&format->fields[i]), format->fields[i].name);
	end_row(&row);
}

static void put_arguments(struct listing *listing, const struct tracepoint_type *tracepoint)
{
	struct row row = start_row(listing, "arguments", tracepoint->argument_count);

	for (u32 i = 0; i < tracepoint->argument_count; i++) {
		const struct btf_param *argument = &tracepoint->arguments[i];

		add_to_row(&row,
			   type_describe((struct type_ref){ tracepoint->btf, argument->type }),
			   btf__name_by_offset(tracepoint->btf, argument->name_off));
	}
	end_row(&row);
}

void listing_add(struct listing *listing, const char *name, const char *kind,
		 const struct event_format *format, const struct tracepoint_type *tracepoint)
{
	buffer_put_string(&listing->out, listing->json ? "{\"event\":" : "");
	put_text(listing, name);
	buffer_printf(&listing->out, listing->json ? ",\"kind\":\"%s\"" : " (%s)", kind);
	if (format)
		put_fields(listing, format);
	if (tracepoint)
		put_arguments(listing, tracepoint);
	buffer_put_string(&listing->out, listing->json ? "}\n" : "\n");
	listing->count++;
}

int listing_flush(struct listing *listing)
{
	int err = buffer_flush(&listing->out, STDOUT_FILENO);

	if (err && err != -EPIPE)
		log_error("cannot write the list: %s", strerror(-err));
	buffer_free(&listing->out);
	return err;
}
