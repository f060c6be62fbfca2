// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What the server leans on: a backend process and a real-time thread. Each has a stall. */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "server.h"

#define BACKEND_DELAY_US 90000
#define MIX_NS 100000000L
#define MIXER_PRIORITY 50

static pthread_mutex_t backend_lock = PTHREAD_MUTEX_INITIALIZER;
static int backend;
static pthread_t mixer;
static sem_t sound_wanted;

/* The stall: the answer is slow to come, in another process. */
static void run_backend(int connection)
{
	unsigned int key;

	prctl(PR_SET_NAME, "backend");
	while (read(connection, &key, sizeof(key)) == sizeof(key)) {
		uint64_t price = 100 + key;

		sleep_us(BACKEND_DELAY_US);
		require(write(connection, &price, sizeof(price)) == sizeof(price), "answer");
	}
	_exit(EXIT_SUCCESS);
}

uint64_t backend_price(unsigned int key)
{
	uint64_t price = 0;

	pthread_mutex_lock(&backend_lock);
	require(write(backend, &key, sizeof(key)) == sizeof(key) &&
			read(backend, &price, sizeof(price)) == sizeof(price),
		"ask the backend");
	pthread_mutex_unlock(&backend_lock);
	return price;
}

/* The stall: a thread that outranks the workers keeps its CPU. That priority needs root. */
static void *run_mixer(void *unused)
{
	struct sched_param priority = { .sched_priority = MIXER_PRIORITY };
	struct timespec start, now;

	pthread_setname_np(pthread_self(), "mixer");
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority);
	while (!sem_wait(&sound_wanted)) {
		clock_gettime(CLOCK_MONOTONIC, &start);
		do
			clock_gettime(CLOCK_MONOTONIC, &now);
		while ((now.tv_sec - start.tv_sec) * 1000000000L + now.tv_nsec - start.tv_nsec <
		       MIX_NS);
	}
	return NULL;
}

/* The caller and the mixer share a CPU meanwhile, as if for its cache. */
void mixer_play(void)
{
	cpu_set_t before, here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_getaffinity(0, sizeof(before), &before);
	sched_setaffinity(0, sizeof(here), &here);
	pthread_setaffinity_np(mixer, sizeof(here), &here);
	sem_post(&sound_wanted);
	sched_yield();
	sched_setaffinity(0, sizeof(before), &before);
}

void services_start(void)
{
	int ends[2];
	pid_t child;

	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
	child = fork();
	require(child >= 0, "fork");
	close(ends[child ? 1 : 0]);
	if (!child)
		run_backend(ends[1]);
	backend = ends[0];
	sem_init(&sound_wanted, 0, 0);
	require(!pthread_create(&mixer, NULL, run_mixer, NULL), "start the mixer");
}
