// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "buffer.h"
#include "compat.h"
#include "ring/layout.h"
#include "ring/writer.h"

/* Failing is better than calling the OOM killer. */
#define BUFFER_GFP (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN | __GFP_ZERO)

static void wake_readers(struct irq_work *work)
{
	struct wisp_buffer *buffer = container_of(work, struct wisp_buffer, wakeup);

	wake_up_interruptible_poll(&buffer->readers, EPOLLIN);
}

/* Probes can run under the scheduler's locks, so the waking is left to an interrupt. */
__wisp_write_path void wisp_buffer_wake(struct wisp_buffer *buffer)
{
	/* Work queued on a CPU that is going down might never run, and freeing waits for it. */
	if (cpu_active(smp_processor_id()))
		irq_work_queue(&buffer->wakeup);
}

static void free_buffer(struct kref *references)
{
	struct wisp_buffer *buffer = container_of(references, struct wisp_buffer, references);

	irq_work_sync(&buffer->wakeup);
	vunmap(buffer->reader);
	while (buffer->page_count) {
		__free_page(buffer->pages[--buffer->page_count]);
		cond_resched();
	}
	kvfree(buffer->pages);
	kfree(buffer);
}

static int allocate_pages(struct wisp_buffer *buffer, size_t count, int node)
{
	buffer->pages = kvmalloc_node(array_size(count, sizeof(struct page *)), BUFFER_GFP, node);
	if (!buffer->pages)
		return -ENOMEM;
	while (buffer->page_count < count) {
		struct page *page = alloc_pages_node(node, BUFFER_GFP, 0);

		if (!page)
			return -ENOMEM;
		buffer->pages[buffer->page_count++] = page;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	buffer->reader = vmap(buffer->pages, count, VM_MAP, PAGE_KERNEL);
	return buffer->reader ? 0 : -ENOMEM;
}

struct wisp_buffer *wisp_buffer_create(unsigned int cpu, size_t size, bool overwrite)
{
	struct wisp_buffer *buffer = kmalloc_node(sizeof(*buffer), BUFFER_GFP, cpu_to_node(cpu));
	struct wisp_cpu_header layout;
	size_t bytes = wisp_ring_lay_out(&layout, size, overwrite);
	int err;

	if (!buffer)
		return ERR_PTR(-ENOMEM);
	kref_init(&buffer->references);
	init_irq_work(&buffer->wakeup, wake_readers);
	init_waitqueue_head(&buffer->readers);

	err = allocate_pages(buffer, 1 + DIV_ROUND_UP(bytes, PAGE_SIZE), cpu_to_node(cpu));
	if (err) {
		wisp_buffer_put(buffer);
		return ERR_PTR(err);
	}
	buffer->header = (void *)buffer->reader + PAGE_SIZE;
	*buffer->header = layout;
	return buffer;
}

struct wisp_buffer *wisp_buffer_get(struct wisp_buffer *buffer)
{
	kref_get(&buffer->references);
	return buffer;
}

void wisp_buffer_put(struct wisp_buffer *buffer)
{
	kref_put(&buffer->references, free_buffer);
}

int wisp_buffer_mmap(struct wisp_buffer *buffer, struct vm_area_struct *vma)
{
	bool is_reader_page = !vma->vm_pgoff && vma_pages(vma) == 1;

	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if ((vma->vm_flags & VM_EXEC) || (!is_reader_page && (vma->vm_flags & VM_WRITE)))
		return -EPERM;
	/* With VM_MAYWRITE left, mprotect() could make the records writable after all. */
	vm_flags_mod(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP,
		     VM_MAYEXEC | (is_reader_page ? 0 : VM_MAYWRITE));
	return vm_map_pages(vma, buffer->pages, buffer->page_count);
}

__poll_t wisp_buffer_poll(struct wisp_buffer *buffer, struct file *file, poll_table *table)
{
	poll_wait(file, &buffer->readers, table);
	for (int i = 0; i < WISP_RING_COUNT; i++) {
		if (wisp_reader_is_due(&buffer->header->rings[i], &buffer->reader->rings[i]))
			return EPOLLIN | EPOLLRDNORM;
	}
	return 0;
}
