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

enum outcome {
	WRITTEN,
	ABORTED,
	NO_ROOM,
	NO_CPU
};

static inline notrace __attribute__((always_inline)) enum outcome try_append(
	struct buffers *buffers, struct rseq_append *record, uint32_t events, uint32_t mode)
{
	struct rseq *area = rseq_area();
	uint32_t size = PER_CPU_HEAD + (uint32_t)record->size;

	record->cpu = WISP_LOAD_(&area->cpu_id);
	if (WISP_UNLIKELY_(record->cpu >= MAX_CPUS))
		return NO_CPU;
	record->slot = &buffers->per_cpu[record->cpu];
	record->chunk = WISP_LOAD_(record->slot);
	if (WISP_UNLIKELY_(!record->chunk))
		return NO_ROOM;
	record->commit = WISP_LOAD_(&record->chunk->commit);
	if (WISP_UNLIKELY_((record->commit & WISP_COMMIT_BYTES) + size > buffers->limit))
		return NO_ROOM;
	record->at = (char *)record->chunk + (record->commit & WISP_COMMIT_BYTES);
	record->new_commit = record->commit + size + events * WISP_COMMIT_EVENT;
	/* After the commit word was read, so that a chunk's records are in time order. */
	record->time = arena_now(mode, buffers->time_offset);
	return WISP_LIKELY_(rseq_append(area, record)) ? WRITTEN : ABORTED;
}

static inline notrace struct rseq_append describe(uint32_t id, const void *payload, uint32_t size)
{
	return (struct rseq_append){
		.payload = payload,
		.size = size,
		.tag_and_tid = id | size << 16 | (uint64_t)wisp_self.identity.tid << 32,
	};
}

notrace bool wisp_per_cpu_write(struct buffers *buffers, uint32_t id, const void *payload,
				uint32_t size, uint32_t events)
{
	struct rseq_append record = describe(id, payload, size);

	for (int tries = 0; tries < MAX_TRIES; tries++) {
		enum outcome outcome = try_append(buffers, &record, events, buffers->settings.mode);

		if (outcome == WRITTEN)
			return true;
		if (outcome == NO_CPU || (outcome == NO_ROOM && !replace_chunk(buffers, &record)))
			return false;
	}
	return false;
}

/* Every event comes this way in per-CPU mode, so the usual case calls nothing. */
notrace void wisp_write_packed(const struct wisp_switch *event,
			       const struct wisp_description *description, const void *payload,
			       uint32_t size)
{
	uint32_t epoch = WISP_LOAD_(&event->epoch);

	if (WISP_LIKELY_(epoch && epoch == wisp_self.quick_epoch)) {
		struct rseq_append record = describe(event->id, payload, size);

		if (WISP_LIKELY_(try_append(wisp_self.buffers, &record, 1, 0) == WRITTEN))
			return;
	}
	wisp_write_packed_slowly(event, description, payload, size);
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

notrace void wisp_write_packed(const struct wisp_switch *event,
			       const struct wisp_description *description, const void *payload,
			       uint32_t size)
{
	wisp_write_packed_slowly(event, description, payload, size);
}

#endif
