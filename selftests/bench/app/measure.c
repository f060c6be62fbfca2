// SPDX-License-Identifier: GPL-2.0-only
/*
 * Times the loops under whatever records this program, and prints JSON. Tracers take turns in
 * short bursts, so that all meet the same noise, with pauses in which their readers catch up.
 *
 *	measure loops ROUNDS | measure threads ROUNDS | measure tails ROUNDS
 *	measure paced EVENTS NANOSECONDS_EACH
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <wisp/wisp.h>

#include "loops.h"

#define BURST 16384
#define PAUSE_US 1500
#define THREADS 2
#define OUTLIER_NS 100000

static const char *const peer_names[] = { "empty", "bare", "wisp", "lttng" };
static const char *const loop_names[] = { "tight", "arithmetic", "forwarding" };

static unsigned long fired; /* for each tracer */
static unsigned int rounds;
static unsigned int arrived;

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void print_samples(const char *name, double (*samples)[PEERS], unsigned int count)
{
	printf("\"%s\": {", name);
	for (int peer = 0; peer < PEERS; peer++) {
		printf("%s\"%s\": [", peer ? ", " : "", peer_names[peer]);
		for (unsigned int i = 0; i < count; i++)
			printf("%s%.4f", i ? ", " : "", samples[i][peer]);
		printf("]");
	}
	printf("},\n");
}

/* It spins, so that threads start together. */
static void meet(unsigned int threads, unsigned int *times)
{
	++*times;
	__atomic_fetch_add(&arrived, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < *times * threads)
		sched_yield();
}

static void time_rounds(enum loop loop, unsigned int threads, double (*samples)[PEERS])
{
	unsigned int burst = loop == TIGHT ? BURST : BURST / 8;
	unsigned int meetings = 0;

	for (unsigned int round = 0; round < rounds; round++) {
		for (unsigned int turn = 0; turn < PEERS; turn++) {
			enum peer peer = (turn + round) % PEERS;
			double start;

			usleep(PAUSE_US);
			/* Wakes the CPU, and fills its caches with the loop's own data. */
			loops[loop][EMPTY](burst);
			if (threads > 1)
				meet(threads, &meetings);
			start = now_ns();
			loops[loop][peer](burst);
			samples[round][peer] = (now_ns() - start) / burst;
		}
	}
	__atomic_fetch_add(&fired, (loop == TIGHT ? 1UL : 2UL) * burst * rounds, __ATOMIC_RELAXED);
}

static void measure_loops(void)
{
	double(*samples)[PEERS] = calloc(rounds, sizeof(*samples));

	build_routes();
	make_bare_ring();
	for (int loop = 0; loop < LOOPS; loop++) {
		time_rounds(loop, 1, samples);
		print_samples(loop_names[loop], samples, rounds);
	}
	free(samples);
}

static void *run_thread(void *samples)
{
	static int started;
	int skip = __atomic_fetch_add(&started, 1, __ATOMIC_RELAXED);
	cpu_set_t allowed, own;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	CPU_ZERO(&own);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && !skip--)
			CPU_SET(cpu, &own);
	sched_setaffinity(0, sizeof(own), &own);
	make_bare_ring();
	time_rounds(TIGHT, THREADS, samples);
	return NULL;
}

static void measure_threads(void)
{
	double(*samples)[PEERS] = calloc(THREADS * rounds, sizeof(*samples));
	pthread_t threads[THREADS];

	for (unsigned int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, run_thread, samples + i * rounds);
	for (unsigned int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	print_samples("tight", samples, THREADS * rounds);
	free(samples);
}

static int by_value(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

static void print_tail(enum peer peer, uint32_t *ticks, size_t count, double ns_per_tick)
{
	static const double percentiles[] = { 50, 99, 99.9, 99.99, 99.999 };
	const char *separator = "";

	printf("\"%s\": {\"outliers\": [", peer_names[peer]);
	for (size_t i = 0; i < count; i++) {
		if (ticks[i] * ns_per_tick < OUTLIER_NS)
			continue;
		printf("%s%zu", separator, i);
		separator = ", ";
	}
	printf("], ");
	qsort(ticks, count, sizeof(*ticks), by_value);
	for (size_t i = 0; i < sizeof(percentiles) / sizeof(*percentiles); i++)
		printf("\"p%g\": %.0f, ", percentiles[i],
		       ticks[(size_t)((double)count * percentiles[i] / 100)] * ns_per_tick);
	printf("\"max\": %.0f},\n", ticks[count - 1] * ns_per_tick);
}

static void measure_tails(void)
{
	size_t count = (size_t)rounds * BURST;
	uint32_t *ticks =
		memset(malloc(PEERS * count * sizeof(*ticks)), 1, PEERS * count * sizeof(*ticks));
	uint64_t first_tick = wisp_counter_();
	double start = now_ns(), ns_per_tick;

	make_bare_ring();
	/* The first event of a recording maps the buffer. */
	for (int peer = 0; peer < PEERS; peer++)
		timed_loops[peer](1, ticks);
	for (size_t done = 0; done < count; done += BURST) {
		for (size_t peer = 0; peer < PEERS; peer++) {
			usleep(PAUSE_US);
			timed_loops[peer](BURST, ticks + peer * count + done);
		}
	}
	ns_per_tick = (now_ns() - start) / (double)(wisp_counter_() - first_tick);
	for (size_t peer = 0; peer < PEERS; peer++)
		print_tail(peer, ticks + peer * count, count, ns_per_tick);
	fired = count + 1;
	free(ticks);
}

static void measure_paced(unsigned long events, double ns_each)
{
	double start;

	loops[TIGHT][WISP](1);
	start = now_ns();
	for (fired = 1; fired < events; fired += 1024) {
		while (now_ns() - start < (double)fired * ns_each)
			;
		loops[TIGHT][WISP](1024);
	}
	printf("\"per_second\": %.0f,\n", (double)fired * 1e9 / (now_ns() - start));
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	rounds = (unsigned int)atoi(argv[2]);
	printf("{");
	if (!strcmp(argv[1], "loops"))
		measure_loops();
	else if (!strcmp(argv[1], "threads"))
		measure_threads();
	else if (!strcmp(argv[1], "tails"))
		measure_tails();
	else if (argc == 4)
		measure_paced(rounds, atof(argv[3]));
	printf("\"fired\": %lu}\n", fired);
	return 0;
}
