// SPDX-License-Identifier: GPL-2.0-only
/* What processes do that has broken other tracers. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "app/ticks.h"

static void reap(pid_t child, int expected)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == expected);
}

static void plain(int count)
{
	ticks(0, count);
}

static pid_t raw_fork(void)
{
	return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void generations(pid_t (*split)(void), int left, int count)
{
	pid_t child;

	ticks(0, count);
	if (!left)
		return;
	child = split();
	if (!child) {
		generations(split, left - 1, count);
		_exit(0);
	}
	ticks(count, count);
	reap(child, 0);
}

static void forks(int count)
{
	generations(fork, 2, count);
}

static void raw_forks(int count)
{
	generations(raw_fork, 2, count);
}

/* The first process stays until the daemon is done, and so does the recording. */
static void daemonize(int count)
{
	int alive[2];
	char byte;

	ticks(0, count);
	CHECK(!pipe(alive));
	if (fork()) {
		close(alive[1]);
		CHECK(!read(alive[0], &byte, 1));
		return;
	}
	CHECK(!daemon(0, 0));
	usleep(10000);
	ticks(0, count);
	if (!fork())
		execl("/proc/self/exe", "app_life", "plain", "7", NULL);
}

static void after_exec(int count)
{
	ticks(count, count);
}

static void execs(int count)
{
	char text[16];

	ticks(0, count);
	snprintf(text, sizeof(text), "%d", count);
	CHECK(!execl("/proc/self/exe", "app_life", "after-exec", text, NULL));
}

static int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = -2;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void closes_everything(int count)
{
	int open_before;

	for (int fd = 0; fd < 1024; fd++)
		close(fd);
	open_before = count_entries("/proc/self/fd");
	ticks(0, count);
	CHECK(count_entries("/proc/self/fd") == open_before &&
	      count_entries("/proc/self/task") == 1);
	for (int signal = 1; signal < 32; signal++) {
		struct sigaction action;

		sigaction(signal, NULL, &action);
		CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
	}
}

/* Children that end without running destructors, as in a pre-forking server. */
static void litters(int count)
{
	for (int i = 0; i < count; i++) {
		pid_t child = fork();

		if (!child) {
			ticks(0, 1);
			_exit(0);
		}
		reap(child, 0);
	}
}

static pthread_barrier_t unloaded;

static void *outlive_plugin(void *fire)
{
	((void (*)(int))fire)(1);
	pthread_barrier_wait(&unloaded);
	pthread_barrier_wait(&unloaded);
	return NULL;
}

static void plugins(int count)
{
	pthread_barrier_init(&unloaded, NULL, 2);
	for (int i = 0; i < count; i++) {
		void *plugin = dlopen("./plugin.so", RTLD_NOW);
		pthread_t thread;
		void *fire;

		CHECK(plugin);
		fire = dlsym(plugin, "fire");
		((void (*)(int))fire)(0);
		CHECK(!pthread_create(&thread, NULL, outlive_plugin, fire));
		pthread_barrier_wait(&unloaded);
		CHECK(!dlclose(plugin) && !dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD));
		pthread_barrier_wait(&unloaded);
		pthread_join(thread, NULL);
		ticks(i, 1);
	}
	litters(1);
}

static void die_now(int signal_number)
{
	raise(SIGKILL);
}

/* Dies in the middle of copying a field, or of a batch, or wherever a timer finds it. */
static void be_killed(int way, volatile int *done)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec soon = { .it_value.tv_nsec = 10000 + 13 * way };
	struct item {
		int seq;
	} * items;
	timer_t timer;
	char *pages;

	for (*done = 0; *done < 3; ++*done)
		WISP_EVENT("victim", "seq", *done);
	if (way % 4 == 0) {
		CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer));
		timer_settime(timer, 0, &soon, NULL);
		for (; *done < 500; ++*done)
			WISP_EVENT("victim", "seq", *done);
		pause();
	} else if (way % 4 == 1) {
		items = WISP_RESERVE("torn", struct item, 10, seq);
		CHECK(items);
		items->seq = 1;
		raise(SIGKILL);
	}
	signal(SIGSEGV, die_now);
	pages = mmap(NULL, 1 << 17, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(!mprotect(pages, 1 << 16, PROT_READ));
	WISP_EVENT("torn", "bytes", WISP_BYTES(pages + (1 << 16) - way, 2000));
}

static void kills(int count)
{
	int *done = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	for (int way = 0; way < count; way++) {
		pid_t child = fork();

		if (!child) {
			be_killed(way, done);
			_exit(0);
		}
		reap(child, SIGKILL);
		WISP_EVENT("killed", "pid", child, "done", *done);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "plain", plain },
		{ "fork", forks },
		{ "raw-fork", raw_forks },
		{ "daemon", daemonize },
		{ "exec", execs },
		{ "after-exec", after_exec },
		{ "close", closes_everything },
		{ "litter", litters },
		{ "plugins", plugins },
		{ "kills", kills },
		{},
	};

	return run_scenario(scenarios, argc, argv);
}
