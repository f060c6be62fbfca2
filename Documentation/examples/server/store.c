// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The values, behind one lock. Three of the stalls are here. */
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <wisp/wisp.h>

#include "server.h"

#define STORAGE_DELAY_US 120000
#define VERIFY_MS 70
#define EXPORT_MS 80
#define EXPORT_SIZE (256UL << 20)
#define PAGE 4096

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t values[KEYS];
static sem_t save_wanted;
static bool saves_unlocked;

uint64_t store_get(unsigned int key)
{
	uint64_t value;

	pthread_mutex_lock(&lock);
	value = values[key];
	pthread_mutex_unlock(&lock);
	return value;
}

void store_put(unsigned int key, uint64_t value)
{
	pthread_mutex_lock(&lock);
	values[key] = value;
	pthread_mutex_unlock(&lock);
}

/* Stands in for storage that is slow to answer. */
static void write_to_storage(const uint64_t *copy)
{
	WISP_EVENT("store:save", "first", copy[0]);
	sleep_us(STORAGE_DELAY_US);
}

/* The stall: the copy is written while the lock is still held. */
static void *saver(void *unused)
{
	static uint64_t copy[KEYS];

	pthread_setname_np(pthread_self(), "saver");
	while (!sem_wait(&save_wanted)) {
		pthread_mutex_lock(&lock);
		memcpy(copy, values, sizeof(copy));
		if (!saves_unlocked)
			write_to_storage(copy);
		pthread_mutex_unlock(&lock);
		if (saves_unlocked)
			write_to_storage(copy);
	}
	return NULL;
}

void store_start(bool fixed)
{
	pthread_t thread;

	saves_unlocked = fixed;
	sem_init(&save_wanted, 0, 0);
	require(!pthread_create(&thread, NULL, saver, NULL), "start the saver");
}

void store_save_soon(void)
{
	sem_post(&save_wanted);
}

/* Work is measured out by the clock, so that the stalls are alike on slow and fast machines. */
static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static __attribute__((noinline)) uint64_t checksum(const uint64_t *copy, uint64_t sum)
{
	for (int i = 0; i < 16 * KEYS; i++)
		sum = (sum ^ copy[i % KEYS]) * 1099511628211ULL;
	return sum;
}

/* The stall: plain computation. */
uint64_t store_verify(void)
{
	long end = now_ms() + VERIFY_MS;
	uint64_t copy[KEYS], sum = 1;

	pthread_mutex_lock(&lock);
	memcpy(copy, values, sizeof(copy));
	pthread_mutex_unlock(&lock);
	while (now_ms() < end)
		sum = checksum(copy, sum);
	return sum;
}

/* The stall: fresh memory, which costs a fault for each page. */
uint64_t store_export(void)
{
	char *out =
		mmap(NULL, EXPORT_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long end = now_ms() + EXPORT_MS;
	size_t size = 0;

	require(out != MAP_FAILED, "mmap");
	madvise(out, EXPORT_SIZE, MADV_NOHUGEPAGE);
	for (; size < EXPORT_SIZE && (size / PAGE % 64 || now_ms() < end); size += PAGE)
		out[size] = 1;
	munmap(out, EXPORT_SIZE);
	return size;
}
