// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fires many different kernel events, each a few times, between two calls of getppid().
 * usage: kernel_mix [FTRACE_INSTANCE], which then follows just this program.
 * Most results are ignored: a call that a kernel refuses only fires other events.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define IGNORE(call) ((void)!(call))
#define PAGE 4096

static char bytes[2 * PAGE];

static void set(const char *folder, const char *name, const char *value)
{
	char path[PAGE];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	fd = open(path, O_WRONLY);
	IGNORE(write(fd, value, strlen(value)));
	close(fd);
}

static void use_files(const char *program)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd = open("mix", O_RDWR | O_CREAT, 0600);

	IGNORE(write(fd, bytes, sizeof(bytes)));
	flock(fd, LOCK_EX);
	fcntl(fd, F_SETLK, &lock);
	fcntl(fd, F_SETLEASE, F_WRLCK);
	fcntl(fd, F_SETLEASE, F_UNLCK);
	fsync(fd);
	close(fd);
	unlink("mix");

	fd = open(program, O_RDONLY);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	IGNORE(pread(fd, bytes, PAGE, lseek(fd, -1, SEEK_END)));
	close(fd);
}

static void use_network(void)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6,
					.sin6_addr = IN6ADDR_LOOPBACK_INIT };
	struct sockaddr_in old = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	int datagrams = socket(AF_INET6, SOCK_DGRAM, 0), server;
	socklen_t size = sizeof(old);

	IGNORE(bind(listener, (void *)&old, size));
	listen(listener, 1);
	getsockname(listener, (void *)&old, &size);
	IGNORE(connect(client, (void *)&old, size));
	server = accept(listener, NULL, NULL);
	send(client, bytes, 100, MSG_NOSIGNAL);
	recv(server, bytes, 50, 0);
	/* Closing with unread bytes resets the connection. */
	close(server);
	close(client);
	close(listener);

	size = sizeof(address);
	IGNORE(bind(datagrams, (void *)&address, size));
	getsockname(datagrams, (void *)&address, &size);
	setsockopt(datagrams, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
	for (int i = 0; i < 2; i++)
		sendto(datagrams, bytes, sizeof(bytes), 0, (void *)&address, size);
	close(datagrams);
}

static void use_memory(void)
{
	char *pages =
		mmap(NULL, 8 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memset(pages, 1, 8 * PAGE);
	mlock(pages, PAGE);
	mprotect(pages + PAGE, PAGE, PROT_READ);
	madvise(pages + 2 * PAGE, PAGE, MADV_PAGEOUT);
	munmap(pages, 8 * PAGE);
	set("/proc/self", "oom_score_adj", "7");
}

static void use_timers(void)
{
	struct itimerspec soon = { .it_value.tv_nsec = 1000000 };
	struct itimerval interval = { .it_value.tv_sec = 100 };
	int fd = timerfd_create(CLOCK_BOOTTIME_ALARM, 0);

	timerfd_settime(fd, 0, &soon, NULL);
	IGNORE(read(fd, bytes, sizeof(bytes)));
	close(fd);
	setitimer(ITIMER_REAL, &interval, NULL);
	usleep(1000);
}

static void use_io_uring(void)
{
	struct io_uring_params ring = {};
	int fd = syscall(SYS_io_uring_setup, 1, &ring);
	char *queue = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);

	if (queue == MAP_FAILED)
		return;
	/* The first entry is zeroed, which asks for nothing. */
	queue[ring.sq_off.tail] = 1;
	syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	syscall(SYS_io_uring_register, fd, IORING_UNREGISTER_FILES, NULL, 0);
	munmap(queue, PAGE);
	close(fd);
}

static void use_cgroups(void)
{
	mkdir("cgroups", 0700);
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("none", "cgroups", "cgroup2", 0, NULL))
		return;
	mkdir("cgroups/mix", 0700);
	set("cgroups/mix", "cgroup.freeze", "1");
	set("cgroups/mix", "cgroup.freeze", "0");
	set("cgroups/mix", "cgroup.procs", "0");
	set("cgroups", "cgroup.procs", "0");
	rmdir("cgroups/mix");
}

static void on_signal(int number)
{
}

static void use_processes(const char *program)
{
	cpu_set_t cpus;

	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	prctl(PR_SET_NAME, "renamed");
	for (int cpu = 0; cpu < 2; cpu++) {
		CPU_ZERO(&cpus);
		CPU_SET(cpu, &cpus);
		sched_setaffinity(0, sizeof(cpus), &cpus);
	}
	if (!fork())
		_exit(execl(program, program, "exit", NULL));
	wait(NULL);
}

/* build: -static */
int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "exit") == 0)
		return 0;
	if (argc > 1) {
		snprintf(bytes, sizeof(bytes), "%d", getpid());
		set(argv[1], "options/event-fork", "1");
		set(argv[1], "set_event_pid", bytes);
		set(argv[1], "tracing_on", "1");
	}
	getppid();
	use_files(argv[0]);
	use_network();
	use_memory();
	use_timers();
	use_io_uring();
	use_cgroups();
	use_processes(argv[0]);
	getppid();
	if (argc > 1)
		set(argv[1], "tracing_on", "0");
	return 0;
}
