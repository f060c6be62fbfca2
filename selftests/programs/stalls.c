// SPDX-License-Identifier: GPL-2.0-only
/*
 * stalls SEED REQUESTS DISK CGROUP: serves requests, with a stall of each of nine kinds planted
 * among them at random, and prints what it measured of each as a line of JSON.
 *
 * A busy host stops the guest at any moment, which can outweigh what was planted. The program
 * tells that from its own clock and the scheduler's statistics, marks the stall as disturbed, and
 * plants a longer one.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <wisp/wisp.h>

#define MS 1000000LL
#define FIRST_LENGTH (60 * MS)
#define MAX_TRIES 5
#define PAGE 4096
#define AREA_SIZE (256L << 20)
#define SERVER_CPU 1
#define HELPER_CPU 0

#define require(condition)                  \
	do {                                \
		if (!(condition)) {         \
			perror(#condition); \
			exit(1);            \
		}                           \
	} while (0)

/* Where the scheduler's statistics must put most of a stall. */
enum state {
	RUNNING,
	WAITING,
	ASLEEP
};

struct kind {
	const char *name;
	enum state state;
	void (*before)(void);
	bool (*stall)(void); /* false if it saw itself disturbed */
	void (*after)(void);
	pid_t culprits[2];
	int tries;
	long id;
};

static int64_t length; /* of the stall in hand */
static int schedstat, disk, cpu_max, to_chain[2], to_backend;
static sem_t started, hog_wanted, lock_wanted, lock_taken;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t helper;
static char *area;
static size_t random_size;
static int64_t random_time;
static uint64_t sink;

static int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static void sleep_for(int64_t time)
{
	nanosleep(&(struct timespec){ time / (1000 * MS), time % (1000 * MS) }, NULL);
}

static void become(const char *name, int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	require(!sched_setaffinity(0, sizeof(cpus), &cpus));
	prctl(PR_SET_NAME, name);
}

struct usage {
	int64_t running;
	int64_t waiting;
	long faults;
};

static struct usage usage(void)
{
	struct timespec running;
	struct rusage counts;
	char text[80] = "";

	require(pread(schedstat, text, sizeof(text) - 1, 0) > 0);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &running);
	getrusage(RUSAGE_THREAD, &counts);
	return (struct usage){ running.tv_sec * 1000 * MS + running.tv_nsec,
			       atoll(strchr(text, ' ')), counts.ru_minflt };
}

static __attribute__((noinline)) void checksum(int rounds)
{
	for (int i = 0; i < rounds; i++)
		sink = (sink ^ i) * 1099511628211ULL;
}

/* Repeats a short step for the stall's length. Slow steps may not take a quarter of it. */
static bool repeat(void (*step)(long))
{
	int64_t start = now(), last = start, stopped = 0;

	for (long i = 0; last - start < length; i++) {
		int64_t time;

		step(i);
		time = now();
		stopped += time - last > 2 * MS ? time - last : 0;
		last = time;
	}
	return stopped < (last - start) / 4;
}

static void compute_step(long i)
{
	checksum(100000);
}

static bool compute(void)
{
	return repeat(compute_step);
}

static void fault_step(long i)
{
	for (long page = 4 * i; page < 4 * (i + 1); page++)
		area[page * PAGE % AREA_SIZE] = 1;
}

static bool fault(void)
{
	return repeat(fault_step);
}

static void free_area(void)
{
	madvise(area, AREA_SIZE, MADV_REMOVE);
}

static int64_t time_random(size_t size)
{
	int64_t start = now();

	require(getrandom(area, size, 0) == (ssize_t)size);
	return now() - start;
}

/* Finds how much to ask for from the quickest of a few small calls. */
static void prepare_call(void)
{
	const size_t trial = 1 << 16;
	int64_t best = INT64_MAX;

	for (int i = 0; i < 6; i++) {
		int64_t time = time_random(trial);

		best = time < best ? time : best;
	}
	random_size = length / best < AREA_SIZE / (long)trial ? trial * (length / best + 1) :
								AREA_SIZE;
	random_time = best * (random_size / trial);
	memset(area, 0, random_size);
}

static bool long_call(void)
{
	return time_random(random_size) < 2 * random_time;
}

static void *hog(void *unused)
{
	become("hog", SERVER_CPU);
	require(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 50 }));
	helper = gettid();
	sem_post(&started);
	while (!sem_wait(&hog_wanted))
		compute();
	return NULL;
}

static bool be_preempted(void)
{
	return !sem_post(&hog_wanted);
}

static void limit_cpu(void)
{
	require(dprintf(cpu_max, "%lld %lld", length / 8000LL, length / 1000LL) > 0);
}

static bool be_throttled(void)
{
	int64_t start = now(), waited = usage().waiting;

	while (usage().waiting - waited < length / 2 && now() - start < 50 * length)
		checksum(20000);
	return true;
}

static void unlimit_cpu(void)
{
	require(dprintf(cpu_max, "max") > 0);
}

static void *holder(void *unused)
{
	become("holder", HELPER_CPU);
	helper = gettid();
	sem_post(&started);
	while (!sem_wait(&lock_wanted)) {
		pthread_mutex_lock(&lock);
		sem_post(&lock_taken);
		sleep_for(length);
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

static void have_lock_taken(void)
{
	sem_post(&lock_wanted);
	sem_wait(&lock_taken);
}

/* Whether a wait from @start on was about as long as the sleep behind it. */
static bool as_planned(int64_t start)
{
	return llabs(now() - start - length) < length / 3;
}

static bool take_lock(void)
{
	int64_t start = now();

	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	return as_planned(start);
}

/* Sends the length, and waits for it to come back. */
static bool ask(int out, int in)
{
	int64_t start = now(), answer;

	require(write(out, &length, sizeof(length)) == sizeof(length));
	require(read(in, &answer, sizeof(answer)) == sizeof(answer));
	return as_planned(start);
}

static bool ask_chain(void)
{
	return ask(to_chain[1], to_chain[0]);
}

static bool ask_backend(void)
{
	return ask(to_backend, to_backend);
}

/* A process that passes each question on to @next, or with none sleeps on it. */
static pid_t start_answerer(const char *name, int in, int out, const int *next)
{
	pid_t child = fork();

	require(child >= 0);
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	become(name, HELPER_CPU);
	while (read(in, &length, sizeof(length)) == sizeof(length)) {
		if (next)
			ask(next[1], next[0]);
		else
			sleep_for(length);
		require(write(out, &length, sizeof(length)) == sizeof(length));
	}
	_exit(0);
}

/* Leaves the ends to read from and to write to in @ends. */
static pid_t start_piped(const char *name, int ends[2], const int *next)
{
	int down[2], up[2];

	require(!pipe(down) && !pipe(up));
	ends[0] = up[0];
	ends[1] = down[1];
	return start_answerer(name, down[0], up[1], next);
}

static pid_t start_backend(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), accepted;
	socklen_t size = sizeof(address);

	to_backend = socket(AF_INET, SOCK_STREAM, 0);
	require(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 1));
	require(!getsockname(listener, (struct sockaddr *)&address, &size));
	require(!connect(to_backend, (struct sockaddr *)&address, size));
	accepted = accept(listener, NULL, NULL);
	return start_answerer("backend", accepted, accepted, NULL);
}

static pid_t start_thread(void *(*function)(void *))
{
	pthread_t thread;

	require(!pthread_create(&thread, NULL, function, NULL));
	sem_wait(&started);
	return helper;
}

/* Pages far apart, so that each is a request of its own to the disk. */
static void dirty_disk(void)
{
	static const char page[PAGE] = { 1 };

	for (long i = 0; i < 4 + length / (10 * MS); i++)
		require(pwrite(disk, page, PAGE, i * 64 * PAGE) == PAGE);
}

static bool sync_disk(void)
{
	return !fsync(disk);
}

enum {
	HOG,
	THROTTLE,
	MUTEX,
	PIPES,
	SOCKET,
	FSYNC,
	FAULTS,
	SYSCALL,
	COMPUTE,
	KINDS
};

static struct kind kinds[KINDS] = {
	[HOG] = { .name = "hog", .state = WAITING, .stall = be_preempted },
	[THROTTLE] = { .name = "throttle",
		       .state = WAITING,
		       .before = limit_cpu,
		       .stall = be_throttled,
		       .after = unlimit_cpu },
	[MUTEX] = { .name = "mutex",
		    .state = ASLEEP,
		    .before = have_lock_taken,
		    .stall = take_lock },
	[PIPES] = { .name = "pipes", .state = ASLEEP, .stall = ask_chain },
	[SOCKET] = { .name = "socket", .state = ASLEEP, .stall = ask_backend },
	[FSYNC] = { .name = "fsync", .state = ASLEEP, .before = dirty_disk, .stall = sync_disk },
	[FAULTS] = { .name = "faults", .stall = fault, .after = free_area },
	[SYSCALL] = { .name = "syscall",
		      .before = prepare_call,
		      .stall = long_call,
		      .after = free_area },
	[COMPUTE] = { .name = "compute", .stall = compute },
};

static void start_helpers(const char *cgroup)
{
	int folder = open(cgroup, O_DIRECTORY), to_last[2];

	kinds[PIPES].culprits[1] = start_piped("last", to_last, NULL);
	kinds[PIPES].culprits[0] = start_piped("middle", to_chain, to_last);
	kinds[SOCKET].culprits[0] = start_backend();
	require(dprintf(openat(folder, "cgroup.procs", O_WRONLY), "0") > 0);
	require(dprintf(openat(folder, "cpu.weight", O_WRONLY), "10000") > 0);
	cpu_max = openat(folder, "cpu.max", O_WRONLY);
	sem_init(&started, 0, 0);
	sem_init(&hog_wanted, 0, 0);
	sem_init(&lock_wanted, 0, 0);
	sem_init(&lock_taken, 0, 0);
	kinds[HOG].culprits[0] = start_thread(hog);
	kinds[MUTEX].culprits[0] = start_thread(holder);
}

/* Returns whether the stall is what was planted. */
static bool serve_stalled(long id, const struct kind *kind)
{
	int64_t before, begun, ended, after, times[3];
	struct usage first, last;
	bool clean;

	length = FIRST_LENGTH + kind->tries * FIRST_LENGTH;
	if (kind->before)
		kind->before();
	before = now();
	first = usage();
	WISP_BEGIN("request", "id", id);
	begun = now();
	clean = kind->stall();
	ended = now();
	WISP_END("request");
	last = usage();
	after = now();
	if (kind->after)
		kind->after();
	times[RUNNING] = last.running - first.running;
	times[WAITING] = last.waiting - first.waiting;
	times[ASLEEP] = after - before - times[RUNNING] - times[WAITING];
	clean &= times[kind->state] > (after - before) / 4 * 3 &&
		 ended - begun > FIRST_LENGTH / 2 && ended - begun > (after - before) / 20 * 19;
	printf("{\"id\": %ld, \"kind\": \"%s\", \"disturbed\": %s, \"duration\": %lld, \"running\": %lld, \"waiting\": %lld, \"faults\": %ld, \"culprits\": [%d, %d]}\n",
	       id, kind->name, clean ? "false" : "true", (long long)(ended - begun),
	       (long long)times[RUNNING], (long long)times[WAITING], last.faults - first.faults,
	       kind->culprits[0], kind->culprits[1]);
	return clean;
}

static void serve(long id)
{
	for (struct kind *kind = kinds; kind < kinds + KINDS; kind++) {
		if (kind->id < 0 || kind->id > id)
			continue;
		kind->id = serve_stalled(id, kind) || ++kind->tries == MAX_TRIES ? -1 : id + 20;
		return;
	}
	WISP_BEGIN("request", "id", id);
	checksum(2000);
	getppid();
	WISP_END("request");
}

int main(int argc, char **argv)
{
	long requests;

	require(argc == 5);
	srandom(atoi(argv[1]));
	requests = atol(argv[2]);
	for (int i = 0; i < KINDS; i++)
		kinds[i].id = 100 + random() % (requests - 400);
	disk = open(argv[3], O_WRONLY);
	schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
	area = mmap(NULL, AREA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	require(disk >= 0 && schedstat >= 0 && area != MAP_FAILED);
	madvise(area, AREA_SIZE, MADV_NOHUGEPAGE);
	require(!setpriority(PRIO_PROCESS, 0, -20));
	start_helpers(argv[4]);
	become("server", SERVER_CPU);
	for (long id = 0; id < requests; id++)
		serve(id);
	return 0;
}
