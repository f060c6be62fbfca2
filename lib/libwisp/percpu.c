// SPDX-License-Identifier: MIT
/* Chunks that belong to CPUs. */
#include <sched.h>

#include "rseq.h"

static notrace int32_t ask_for_cpu(void)
{
	int saved_errno = errno;
	int cpu = sched_getcpu();

	errno = saved_errno;
	return cpu;
}

#ifdef HAVE_RSEQ

/* A debugger that steps through the sequence aborts it every time. */
#define MAX_TRIES 8
#define PER_CPU_HEAD (WISP_RECORD_HEAD + sizeof(uint32_t))

notrace int32_t wisp_current_cpu(void)
{
	int32_t cpu = (int32_t)WISP_LOAD_(&rseq_area()->cpu_id);

	return cpu >= 0 ? cpu : ask_for_cpu();
}

static notrace bool replace_chunk(struct buffers *buffers, const struct rseq_append *record)
{
	struct wisp_arena_chunk *fresh = wisp_chunk_take(buffers, (int32_t)record->cpu);
	struct wisp_arena_chunk *done = fresh;

	if (!fresh)
		return false;
	if (rseq_replace(rseq_area(), record->cpu, record->slot, record->chunk, fresh))
		done = record->chunk;
	if (done)
		wisp_chunk_retire(buffers, done);
	return true;
}

notrace bool wisp_per_cpu_write(struct buffers *buffers, uint32_t id, const void *payload,
				uint32_t size, uint32_t events)
{
	struct rseq_append record = {
		.payload = payload,
		.size = size,
		.tag_and_tid = id | size << 16 | (uint64_t)wisp_self.identity.tid << 32,
	};

	for (int tries = 0; tries < MAX_TRIES; tries++) {
		record.cpu = WISP_LOAD_(&rseq_area()->cpu_id);
		if (record.cpu >= MAX_CPUS)
			return false;
		record.slot = &buffers->per_cpu[record.cpu];
		record.chunk = WISP_LOAD_(record.slot);
		record.commit = record.chunk ? WISP_LOAD_(&record.chunk->commit) :
					       WISP_COMMIT_BYTES;
		if ((record.commit & WISP_COMMIT_BYTES) + PER_CPU_HEAD + size > buffers->limit) {
			if (!replace_chunk(buffers, &record))
				return false;
			continue;
		}
		record.at = (char *)record.chunk + (record.commit & WISP_COMMIT_BYTES);
		record.new_commit = record.commit + PER_CPU_HEAD + size +
				    events * WISP_COMMIT_EVENT;
		/* After the commit word was read, so that a chunk's records are in time order. */
		record.time = buffers_now(buffers);
		if (rseq_append(rseq_area(), &record))
			return true;
	}
	return false;
}

#else

notrace int32_t wisp_current_cpu(void)
{
	return ask_for_cpu();
}

notrace bool wisp_per_cpu_write(struct buffers *buffers, uint32_t id, const void *payload,
				uint32_t size, uint32_t events)
{
	return false;
}

#endif
