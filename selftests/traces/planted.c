// SPDX-License-Identifier: GPL-2.0-only
/*
 * server FILE REQUESTS [NAME]: the trace of a server in which every time and count is known.
 *
 * Before each request it sleeps in epoll_wait until a packet comes. A request computes, writes and
 * reads; every tenth read fails. Of each 500, number 100 is preempted by a hog, 200 waits for a
 * backend that sleeps, and 300 has page faults. NAME replaces every name that a program chooses.
 */
#include <errno.h>
#include <stdio.h>

#include "synthetic.h"

#define US NSEC_PER_USEC
#define MS NSEC_PER_MSEC
#define SLEEPING 1

enum {
	IDLE,
	SERVER = 100,
	HOG = 175,
	BACKEND = 181
};
enum {
	READ,
	WRITE,
	EPOLL_WAIT,
	NANOSLEEP,
	CALL_COUNT = 200
};

static struct synthetic *s;
static const char *hostile;
/* Past 2^53, where a double is no longer exact. */
static u64 now = (1ULL << 53) + 1;
static const struct event_format *switched, *waking, *entered[CALL_COUNT], *left[CALL_COUNT];
static const struct event_format *irq_in, *irq_out, *soft_in, *soft_out, *timer_in, *timer_out;
static const struct event_format *fault_in, *fault_out, *begin, *end;

static const struct event_format *kernel_format(const char *name, const char *fields)
{
	return synthetic_format(s, SOURCE_KERNEL, name, fields);
}

static void describe_calls(void)
{
	static const char *const names[] = { "read", "write", "epoll_wait", "nanosleep" };

	for (size_t i = 0; i < CALL_COUNT; i++) {
		char call[16], name[64];

		snprintf(call, sizeof(call), "call%zu", i);
		snprintf(name, sizeof(name), "syscalls:sys_enter_%s",
			 i < ARRAY_SIZE(names) ? names[i] : call);
		entered[i] = kernel_format(name, i == NANOSLEEP ? "" : "fd:packed");
		snprintf(name, sizeof(name), "syscalls:sys_exit_%s",
			 i < ARRAY_SIZE(names) ? names[i] : call);
		left[i] = kernel_format(name, "ret:packed/errno");
	}
}

static void describe(void)
{
	switched = kernel_format("sched:sched_switch",
				 "prev_pid:tid prev_comm:name prev_prio:s32 prev_state:s64 "
				 "next_pid:tid next_comm:name next_prio:s32");
	waking = kernel_format("sched:sched_waking", "pid:tid comm:name prio:s32 target_cpu:s32");
	irq_in = kernel_format("irq:irq_handler_entry", "irq:s32 name:string");
	irq_out = kernel_format("irq:irq_handler_exit", "irq:s32 ret:s32");
	soft_in = kernel_format("irq:softirq_entry", "vec:u32");
	soft_out = kernel_format("irq:softirq_exit", "vec:u32");
	timer_in = kernel_format("irq_vectors:local_timer_entry", "vector:s32");
	timer_out = kernel_format("irq_vectors:local_timer_exit", "vector:s32");
	fault_in = kernel_format("software:fault_begin", "ip:symbol address:address");
	fault_out = kernel_format("software:fault_end_minor", "ip:symbol address:address");
	kernel_format("software:fault_end_major", "ip:symbol address:address");
	describe_calls();
	begin = synthetic_span(s, hostile ?: "request", PHASE_BEGIN, "id:u32 path:string");
	end = synthetic_span(s, hostile ?: "request", PHASE_END, "");
	synthetic_task(s, 0, WISP_TASK_EXISTS, SERVER, SERVER, hostile ?: "server");
	synthetic_task(s, 0, WISP_TASK_EXISTS, HOG, HOG, hostile ?: "hog");
	synthetic_task(s, 0, WISP_TASK_EXISTS, BACKEND, BACKEND, hostile ?: "backend");
}

static u64 after(u64 time)
{
	return now += time;
}

static void switch_to(u64 wait, s32 cpu, u32 from, u32 state, u32 to)
{
	synthetic_kernel(s, after(wait), cpu, from, switched, from, from == HOG ? 49 : 120, state,
			 to, to == HOG ? 49 : 120);
}

/* It takes 2 µs, and the task is woken 1 µs before its end. */
static void timer_wakes(u64 wait, s32 cpu, u32 running, u32 woken)
{
	synthetic_kernel(s, after(wait), cpu, running, timer_in, 236);
	if (woken)
		synthetic_kernel(s, now + US, cpu, running, waking, woken, 120, cpu);
	synthetic_kernel(s, after(2 * US), cpu, running, timer_out, 236);
}

/* The softirq takes 6 µs less 2 of a timer's. The server runs 5 µs after it is woken. */
static void wait_for_packet(void)
{
	synthetic_kernel(s, after(US), 0, SERVER, entered[EPOLL_WAIT], 4);
	switch_to(US, 0, SERVER, SLEEPING, IDLE);
	synthetic_kernel(s, after(500 * US), 0, IDLE, irq_in, 24, TEXT(hostile ?: "eth0"));
	synthetic_kernel(s, after(3 * US), 0, IDLE, irq_out, 24, 1);
	synthetic_kernel(s, after(US), 0, IDLE, soft_in, 3);
	timer_wakes(US, 0, IDLE, 0);
	synthetic_kernel(s, after(2 * US), 0, IDLE, waking, SERVER, 120, 0);
	synthetic_kernel(s, after(US), 0, IDLE, soft_out, 3);
	switch_to(4 * US, 0, IDLE, 0, SERVER);
	synthetic_kernel(s, after(US), 0, SERVER, left[EPOLL_WAIT], 1);
}

static void suffer_hog(void)
{
	timer_wakes(10 * US, 0, SERVER, HOG);
	switch_to(US, 0, SERVER, 0, HOG);
	switch_to(21 * MS, 0, HOG, SLEEPING, SERVER);
}

static void suffer_faults(void)
{
	for (u64 page = 0; page < 300; page++) {
		synthetic_kernel(s, after(2 * US), 0, SERVER, fault_in, 0x401000, page << 12);
		synthetic_kernel(s, after(20 * US), 0, SERVER, fault_out, 0x401000, page << 12);
	}
}

/* From within the server's read. */
static void wait_for_backend(void)
{
	synthetic_kernel(s, after(US), 0, SERVER, waking, BACKEND, 120, 1);
	switch_to(US, 0, SERVER, SLEEPING, IDLE);
	switch_to(30 * US, 1, IDLE, 0, BACKEND);
	synthetic_kernel(s, after(US), 1, BACKEND, left[READ], 64);
	synthetic_kernel(s, after(MS), 1, BACKEND, entered[NANOSLEEP], 0);
	switch_to(US, 1, BACKEND, SLEEPING, IDLE);
	timer_wakes(12 * MS, 1, IDLE, BACKEND);
	switch_to(US, 1, IDLE, 0, BACKEND);
	synthetic_kernel(s, after(US), 1, BACKEND, left[NANOSLEEP], 0);
	synthetic_kernel(s, after(600 * US), 1, BACKEND, entered[WRITE], 8);
	synthetic_kernel(s, after(US), 1, BACKEND, waking, SERVER, 120, 0);
	synthetic_kernel(s, after(2 * US), 1, BACKEND, left[WRITE], 64);
	synthetic_kernel(s, after(US), 1, BACKEND, entered[READ], 3);
	switch_to(US, 1, BACKEND, SLEEPING, IDLE);
	switch_to(200 * US, 0, IDLE, 0, SERVER);
}

static void serve(u32 id)
{
	wait_for_packet();
	synthetic_user(s, after(US), SERVER, SERVER, begin, id, TEXT(hostile ?: "/cart/checkout"));
	if (id % 500 == 100)
		suffer_hog();
	if (id % 500 == 300)
		suffer_faults();
	after(30 * US + (id * 37 % 101) * (id * 53 % 97) * 8);
	synthetic_kernel(s, now, 0, SERVER, entered[WRITE], 6);
	synthetic_kernel(s, after(3 * US), 0, SERVER, left[WRITE], 64);
	synthetic_kernel(s, after(US), 0, SERVER, entered[READ], 7);
	if (id % 500 == 200)
		wait_for_backend();
	synthetic_kernel(s, after(2 * US), 0, SERVER, left[READ], id % 10 == 9 ? -EAGAIN : 64);
	synthetic_user(s, after(US), SERVER, SERVER, end, 0);
	if (id % 100 == 99)
		synthetic_tick(s, after(1));
}

int main(int argc, char **argv)
{
	struct recording_info info = {
		.flags = RECORDING_KERNEL | RECORDING_USER,
		.kernel_release = "6.1.0",
		.machine = "x86_64",
	};

	if (argc < 3)
		return 2;
	hostile = argv[3];
	info.host = hostile ?: "shop";
	info.command_line = hostile ?: "wisp record -- ./server";
	s = synthetic_new(argv[1], &info);
	describe();
	switch_to(0, 0, IDLE, 0, SERVER);
	switch_to(US, 1, IDLE, 0, BACKEND);
	synthetic_kernel(s, after(US), 1, BACKEND, entered[READ], 3);
	switch_to(US, 1, BACKEND, SLEEPING, IDLE);
	for (int id = 0; id < atoi(argv[2]); id++)
		serve(id);
	synthetic_close(s);
	return 0;
}
