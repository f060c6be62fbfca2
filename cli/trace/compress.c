// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <zstd.h>

#include "trace/frame.h"
#include "trace/writer.h"

#define LEVEL 3

struct trace_compressor {
	const struct format_table *formats;
	ZSTD_CCtx *zstd;
};

struct trace_compressor *trace_compressor_new(const struct format_table *formats)
{
	struct trace_compressor *compressor = xcalloc(1, sizeof(*compressor));

	compressor->formats = formats;
	compressor->zstd = ZSTD_createCCtx();
	return compressor;
}

void trace_compressor_free(struct trace_compressor *compressor)
{
	if (!compressor)
		return;
	ZSTD_freeCCtx(compressor->zstd);
	free(compressor);
}

static void compress_block(struct trace_compressor *compressor, struct buffer *out,
			   struct block_header header, const u8 *head)
{
	const u8 *body = head + header.head_size;
	size_t start, size;

	header.packing = PACKING_ZSTD;
	start = frame_begin(out, header, head);
	size = header.type == BLOCK_WATERMARK ?
		       (size_t)-1 :
		       ZSTD_compressCCtx(compressor->zstd, buffer_room(out, header.body_size),
					 header.body_size, body, header.body_size, LEVEL);
	if (ZSTD_isError(size)) {
		out->size = start;
		header.packing = PACKING_NONE;
		frame_begin(out, header, head);
		buffer_put(out, body, header.body_size);
	} else {
		out->size += size;
	}
	frame_end(out, start);
}

void trace_compress(struct trace_compressor *compressor, struct buffer *out, const void *blocks,
		    size_t size)
{
	const u8 *bytes = blocks;

	for (size_t at = 0; at < size;) {
		struct block_header header;

		if (load_u32(bytes + at) != BLOCK_MARKER) {
			buffer_put(out, bytes + at, sizeof(struct file_header));
			at += sizeof(struct file_header);
			continue;
		}
		memcpy(&header, bytes + at, sizeof(header));
		at += sizeof(header);
		/* Framing a first copy makes the second anew. */
		if (header.copy != COPY_SECOND)
			compress_block(compressor, out, header, bytes + at);
		at += header.head_size + header.body_size;
	}
}
