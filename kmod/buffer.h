/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef WISP_BUFFER_H
#define WISP_BUFFER_H

#include <linux/irq_work.h>
#include <linux/kref.h>
#include <linux/poll.h>
#include <wisp/program.h>
#include <wisp/ring.h>

/* Room in which a writer can work, too large for the stack of an interrupt. */
union wisp_scratch {
	char string[WISP_PROGRAM_MAX_STRING];
	unsigned long frames[WISP_PROGRAM_MAX_STRING / sizeof(long)];
};

/*
 * One CPU's memory. Its recording holds a reference, and so does each file that maps it.
 *
 *	pages[0]	@reader		user space writes it, so the module believes none of it
 *	pages[1...]	@header, rings	user space can never write them, so the module relies on them
 */
struct wisp_buffer {
	struct wisp_reader_page *reader;
	struct wisp_cpu_header *header;
	struct page **pages;
	size_t page_count;
	struct kref references;
	struct irq_work wakeup;
	wait_queue_head_t readers;
	union wisp_scratch scratch[WISP_RING_DEPTHS];
};

/* With a @size of 0 there is only the ring of tasks. */
struct wisp_buffer *wisp_buffer_create(unsigned int cpu, size_t size, bool overwrite);
struct wisp_buffer *wisp_buffer_get(struct wisp_buffer *buffer);
void wisp_buffer_put(struct wisp_buffer *buffer);

int wisp_buffer_mmap(struct wisp_buffer *buffer, struct vm_area_struct *vma);
__poll_t wisp_buffer_poll(struct wisp_buffer *buffer, struct file *file, poll_table *table);

/* For a probe, on the buffer's CPU. */
void wisp_buffer_wake(struct wisp_buffer *buffer);

#endif
