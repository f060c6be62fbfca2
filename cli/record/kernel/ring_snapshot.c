// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "record/kernel/ring_snapshot.h"

#define MAX_TRIES 8

struct ring_copy {
	struct ring_stream stream;

	ARRAY(struct wisp_ring_piece) pieces;
	u8 *records;
};

static struct ring_stream from_the_start(const struct ring_stream *stream)
{
	struct ring_stream fresh = {
		.reader = stream->reader,
		.formats = stream->formats,
		.cpu = stream->cpu,
	};

	fresh.reader.sequence = WISP_FIRST_SEQUENCE;
	fresh.reader.offset = 0;
	return fresh;
}

/* False if the writer overtook the copying, which leaves the newest records out. */
static bool try_to_copy(struct ring_copy *copy)
{
	struct wisp_ring_reader *reader = &copy->stream.reader;
	u64 until = wisp_ring_head(reader), reached = 0;
	struct wisp_ring_piece piece = { .last = true };
	u8 *to = copy->records;

	while (piece.last && wisp_ring_read(reader, until, to, &piece)) {
		wisp_ring_consume(reader, &piece);
		*array_append(&copy->pieces) = piece;
		to += piece.size;
		reached = piece.subbuf.sequence;
	}
	return until < WISP_FIRST_SEQUENCE || reached == until || reader->sequence == until;
}

static bool copy_ring(struct ring_copy *copy)
{
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		if (try_to_copy(copy))
			return true;
		copy->pieces.count = 0;
	}
	return false;
}

/* Faults the memory in first, so that the copying itself outruns any writer. */
static u8 *make_room(const struct wisp_ring_reader *reader)
{
	u64 used = wisp_ring_head(reader) + 1 - WISP_FIRST_SEQUENCE;
	size_t subbuf_size = reader->header->subbuf_size;
	volatile u8 *room = xcalloc(reader->header->subbuf_count, subbuf_size);

	used = min_u64(used, reader->header->subbuf_count);
	for (size_t i = 0; i < used * subbuf_size; i += 4096)
		room[i] = 0;
	return (u8 *)room;
}

/* The time from which the copy lacks nothing. */
static u64 whole_since(const struct ring_copy *copy)
{
	u64 sequence = WISP_FIRST_SEQUENCE, since = 0;

	array_for_each(piece, &copy->pieces) {
		if (piece->subbuf.sequence != sequence)
			since = piece->subbuf.time;
		sequence = piece->subbuf.sequence + 1;
	}
	return since;
}

u64 ring_snapshot(const cpu_buffers *buffers, struct sink *sink)
{
	ARRAY(struct ring_copy) copies = {};
	u64 earliest = ~0ULL, since = 0;

	array_for_each(buffer, buffers) {
		for (u32 depth = 0; depth < (*buffer)->stream_count; depth++) {
			struct ring_copy *copy = array_append(&copies);

			copy->stream = from_the_start(&(*buffer)->streams[depth]);
			copy->records = make_room(&copy->stream.reader);
		}
	}
	/* All are copied before any goes to the sink, which may be slow. */
	array_for_each(copy, &copies) {
		if (!copy_ring(copy))
			since = max_u64(since, wisp_ring_whole_since(&copy->stream.reader));
		if (copy->pieces.count)
			earliest = min_u64(earliest, copy->pieces.items[0].subbuf.time);
		since = max_u64(since, whole_since(copy));
	}
	array_for_each(copy, &copies) {
		/* What was overwritten may be a week old, but the file begins here. */
		copy->stream.time = earliest;
		array_for_each(piece, &copy->pieces)
			ring_stream_pass(&copy->stream, piece, sink);
		array_free(&copy->pieces);
		free(copy->records);
	}
	array_free(&copies);

	array_for_each(buffer, buffers) {
		struct gap refusals = cpu_buffer_refusals(*buffer, 0, earliest);
		struct gap blindness = cpu_buffer_blindness(*buffer);

		if (refusals.count && refusals.to >= earliest)
			sink->gap(sink, &refusals);
		if (blindness.to >= earliest)
			sink->gap(sink, &blindness);
	}
	return since;
}

u64 ring_snapshot_oldest(const cpu_buffers *buffers)
{
	u64 since = 0;

	array_for_each(buffer, buffers) {
		if ((*buffer)->stream_count)
			since = max_u64(since,
					wisp_ring_whole_since(&(*buffer)->streams[0].reader));
	}
	return since;
}
