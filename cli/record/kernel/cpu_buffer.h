/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* One CPU's rings, mapped. */
#ifndef RECORD_KERNEL_CPU_BUFFER_H
#define RECORD_KERNEL_CPU_BUFFER_H

#include <pthread.h>

#include "record/kernel/link.h"
#include "record/kernel/ring_stream.h"
#include "util/array.h"

struct cpu_buffer {
	u32 cpu;
	int fd; /* readable when a ring wants draining */
	struct wisp_reader_page *reader_page;
	const struct wisp_cpu_header *header;
	size_t size;
	struct wisp_ring_reader tasks; /* the task feed's */

	pthread_mutex_t lock; /* for the rest */
	struct ring_stream streams[WISP_RING_DEPTHS];
	u32 stream_count; /* 0 on a CPU whose events are not wanted */
	u8 *copy; /* overwrite mode: room for a sub-buffer */
	u64 refused;
	u64 refused_until;
	u64 blind_to;
};

typedef ARRAY(struct cpu_buffer *) cpu_buffers;

/* A new descriptor of the module's device, or a negative errno. */
int open_device(void);

/* Returns NULL with errno set, and link->error. */
struct cpu_buffer *cpu_buffer_map(struct link *link, int recording_fd, u32 cpu,
				  const struct format_table *formats);
void cpu_buffer_unmap(struct cpu_buffer *buffer);

/* As ring_stream_drain(), for all its event rings. Any thread may call it. */
void cpu_buffer_drain(struct cpu_buffer *buffer, bool partial, struct sink *sink);

/* The events that got into no ring since @known of them were counted; a count of 0 if none. */
struct gap cpu_buffer_refusals(const struct cpu_buffer *buffer, u64 known, u64 known_until);

/* The latest stretch in which events were lost uncounted; it ends at 0 if there was none. */
struct gap cpu_buffer_blindness(const struct cpu_buffer *buffer);

#endif
