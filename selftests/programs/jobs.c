// SPDX-License-Identifier: GPL-2.0-only
/*
 * jobs DISK: work that leaves its thread. Jobs pass to a worker, one of them behind a slow one; a
 * backend process flushes DISK; and one span never ends. Prints what it measured as JSON.
 */
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>
#include <wisp/wisp.h>

#define QUICK_JOBS 20
#define SLOW_JOB QUICK_JOBS
#define QUEUED_JOB (SLOW_JOB + 1)
#define SLOW_US 300000
#define DIRTY_PAGES 30
#define PAGE 4096

static sem_t wanted, taken, done;
static pid_t worker_id;

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void *worker(void *unused)
{
	worker_id = gettid();
	prctl(PR_SET_NAME, "worker");
	for (int job = 0; job <= QUEUED_JOB; job++) {
		sem_wait(&wanted);
		if (job == SLOW_JOB) {
			sem_post(&taken);
			usleep(SLOW_US);
		}
		WISP_ASYNC_END("job", job);
		sem_post(&done);
	}
	WISP_BEGIN("stuck");
	sem_wait(&wanted);
	return NULL;
}

static void submit(int job)
{
	WISP_ASYNC_BEGIN("job", job);
	sem_post(&wanted);
}

/* Returns how long the queued job took. */
static long long run_jobs(void)
{
	pthread_t thread;
	long long start;

	sem_init(&wanted, 0, 0);
	sem_init(&taken, 0, 0);
	sem_init(&done, 0, 0);
	assert(!pthread_create(&thread, NULL, worker, NULL));
	for (int job = 0; job < QUICK_JOBS; job++) {
		submit(job);
		sem_wait(&done);
	}
	submit(SLOW_JOB);
	sem_wait(&taken);
	start = now();
	submit(QUEUED_JOB);
	sem_wait(&done);
	sem_wait(&done);
	return now() - start;
}

static void run_backend(int connection, int disk)
{
	char byte;

	prctl(PR_SET_NAME, "backend");
	assert(read(connection, &byte, 1) == 1 && !fsync(disk) && write(connection, &byte, 1) == 1);
	_exit(0);
}

static __attribute__((noipa)) void ask_to_flush(int connection, int disk)
{
	char byte = 0;

	WISP_EVENT("jobs:ask", "disk", disk);
	assert(write(connection, &byte, 1) == 1 && read(connection, &byte, 1) == 1);
}

int main(int argc, char **argv)
{
	static const char page[PAGE] = { 1 };
	int disk = open(argv[argc - 1], O_WRONLY), ends[2];
	long long queued, start;
	pid_t backend;

	assert(disk >= 0 && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	backend = fork();
	if (!backend)
		run_backend(ends[1], disk);
	queued = run_jobs();
	for (long i = 0; i < DIRTY_PAGES; i++)
		assert(pwrite(disk, page, PAGE, i * 64 * PAGE) == PAGE);
	start = now();
	ask_to_flush(ends[0], disk);
	printf("{\"flush\": %lld, \"queued\": %lld, \"worker\": %d, \"backend\": %d}\n",
	       now() - start, queued, worker_id, backend);
	return 0;
}
