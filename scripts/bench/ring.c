// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Times the module's ring writer natively, beside a bare store of the counter and the same two
 * words. Instruction counts miss what the counter and the caches cost. Prints JSON.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>

#include "ring/layout.h"
#include "ring/writer.h"
#include "util/base.h"
#include "util/cpus.h"

#define BUFFER_SIZE (8 << 20)
#define EVENTS 1000000
#define ROUNDS 41
#define MAX_THREADS 64

struct payload {
	u64 call_site, pointer;
};

struct bare_slot {
	u64 time;
	struct payload payload;
};

#define BARE_SLOTS (1 << 18) /* 6 MiB: as much as the ring of depth 0 */

struct writer {
	struct wisp_ring ring;
	struct wisp_reader_page reader;
	struct wisp_cpu_header *memory;
	struct bare_slot *slots;
	u64 stored;
	u32 tid;
	u32 cpu;
	pthread_t thread;
	pthread_barrier_t *barrier;
	double bare[ROUNDS], written[ROUNDS], ratio[ROUNDS];
} __attribute__((aligned(128)));

static __always_inline u64 read_counter(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#else
	u64 ticks;

	asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#endif
}

/* Both are called, as a probe is, so that neither keeps its state in registers. */
static __attribute__((noinline)) void store_bare(struct writer *writer, struct payload payload)
{
	struct bare_slot *slot = &writer->slots[writer->stored++ % BARE_SLOTS];

	slot->time = read_counter();
	slot->payload = payload;
}

static __attribute__((noinline)) void write_ring(struct writer *writer, struct payload payload)
{
	size_t size = WISP_RECORD_HEADER_SIZE + sizeof(payload);
	struct wisp_ring *ring = &writer->ring;
	u64 now = read_counter();
	struct wisp_slot slot;

	if (unlikely(!wisp_ring_is_ready(ring, now, size) || ring->tid != writer->tid) &&
	    wisp_ring_prepare(ring, now, writer->tid, size) == WISP_RING_FULL)
		return;
	slot = wisp_ring_reserve(ring);
	memcpy(wisp_ring_put_header(ring, &slot, now, WISP_RECORD_FIRST_SHORT), &payload,
	       sizeof(payload));
	slot.size += sizeof(payload);
	wisp_ring_commit(ring, &slot);
}

static double cpu_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static __always_inline double time_events(struct writer *writer,
					  void (*write)(struct writer *, struct payload))
{
	double start;

	pthread_barrier_wait(writer->barrier);
	start = cpu_nanoseconds();
	for (u64 i = 0; i < EVENTS; i++)
		write(writer, (struct payload){ i, ~i });
	return (cpu_nanoseconds() - start) / EVENTS;
}

static void *run_writer(void *argument)
{
	struct writer *writer = argument;
	struct wisp_cpu_header layout = {};
	struct cpu_list cpus = {};

	cpu_list_add(&cpus, writer->cpu);
	cpu_list_set_affinity(&cpus);
	writer->slots = xcalloc(BARE_SLOTS, sizeof(*writer->slots));
	writer->memory = xcalloc(1, wisp_ring_lay_out(&layout, BUFFER_SIZE, true));
	*writer->memory = layout;
	wisp_ring_init(&writer->ring, writer->memory, &writer->memory->rings[0],
		       &writer->reader.rings[0]);

	/* The first round faults the pages in, and the median passes over it. */
	for (int round = 0; round < ROUNDS; round++) {
		writer->bare[round] = time_events(writer, store_bare);
		writer->written[round] = time_events(writer, write_ring);
		writer->ratio[round] = writer->written[round] / writer->bare[round];
	}
	free(writer->memory);
	free(writer->slots);
	return NULL;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
	qsort(values, ROUNDS, sizeof(*values), compare);
	return values[ROUNDS / 2];
}

static void measure(const struct cpu_list *cpus, u32 threads)
{
	static struct writer writers[MAX_THREADS];
	double bare = 0, written = 0, ratio = 0;
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, threads);
	for (u32 i = 0, cpu = 0; i < threads; i++, cpu++) {
		cpu = cpu_list_next(cpus, cpu);
		writers[i] = (struct writer){ .tid = i + 1, .cpu = cpu, .barrier = &barrier };
		if (pthread_create(&writers[i].thread, NULL, run_writer, &writers[i]))
			abort();
	}
	for (struct writer *writer = writers; writer < writers + threads; writer++) {
		pthread_join(writer->thread, NULL);
		if (writer->ring.written != (u64)ROUNDS * EVENTS) {
			fputs("ring: events were lost, so the times do not count\n", stderr);
			exit(EXIT_FAILURE);
		}
		bare += median(writer->bare) / threads;
		written += median(writer->written) / threads;
		ratio += median(writer->ratio) / threads;
	}
	pthread_barrier_destroy(&barrier);
	printf("{\"threads\": %u, \"store\": %.2f, \"ring\": %.2f, \"ratio\": %.3f}", threads, bare,
	       written, ratio);
}

int main(void)
{
	struct cpu_list cpus;

	if (cpu_list_get_affinity(&cpus))
		return EXIT_FAILURE;
	putchar('[');
	measure(&cpus, 1);
	puts(",");
	measure(&cpus, min_u64(cpu_list_count(&cpus), MAX_THREADS));
	puts("]");
	return EXIT_SUCCESS;
}
