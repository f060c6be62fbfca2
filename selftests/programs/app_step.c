// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fires an event from a signal handler at a chosen instruction of another event, by x86's trap
 * flag. Large events make either of the two change chunks often. Prints its counts as JSON.
 */
#include <signal.h>
#include <ucontext.h>

#include "app/ticks.h"

#ifdef __x86_64__

#define TRAP_FLAG 0x100
#define INLINE_STEPS 48
#define LIBRARY_STEPS 400

static const char filler[1500];
static volatile int steps_left, handled, nested;
static volatile size_t handler_size;

static void on_step(int number, siginfo_t *info, void *context)
{
	greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];

	*flags |= TRAP_FLAG;
	if (steps_left-- > 0)
		return;
	*flags &= ~TRAP_FLAG;
	nested += wisp_thread_v1.gate == WISP_GATE_BUSY;
	if (handler_size)
		WISP_EVENT("inner", "seq", handled, "filler", WISP_BYTES(filler, handler_size));
	else
		WISP_EVENT("inner", "seq", handled);
	handled++;
}

static inline __attribute__((always_inline)) void interrupt_after(int steps)
{
	steps_left = steps;
	__asm__ volatile("int3" : : : "memory");
}

static void write_one(int seq, int kind, int steps)
{
	struct item {
		int seq;
	} * item;

	if (kind == 0) {
		interrupt_after(steps);
		WISP_EVENT("outer", "seq", seq);
	} else if (kind == 1) {
		interrupt_after(steps);
		WISP_EVENT("outer", "seq", seq, "filler", WISP_BYTES(filler, sizeof(filler)));
	} else {
		interrupt_after(steps);
		item = WISP_RESERVE("outer", struct item, 1, seq);
		if (item)
			item->seq = seq;
		WISP_COMMIT(item);
	}
	steps_left = 0;
}

static void interrupt_events(int count, int kinds)
{
	struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };

	sigaction(SIGTRAP, &action, NULL);
	/* Setting up blocks signals, and a blocked trap kills. */
	WISP_EVENT("first");
	for (int seq = 0; seq < count; seq++) {
		int steps = random() % (seq % 4 ? INLINE_STEPS : LIBRARY_STEPS);

		handler_size = kinds > 1 && random() % 2 ? sizeof(filler) : 0;
		write_one(seq, random() % kinds, steps);
	}
	printf("{\"handled\": %d, \"nested\": %d}\n", handled, nested);
}

static void mixed(int count)
{
	interrupt_events(count, 3);
}

/* Only what CPUs' chunks take, so that the thread seldom has a chunk of its own. */
static void small(int count)
{
	interrupt_events(count, 1);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = { { "mixed", mixed }, { "small", small }, {} };

	return run_scenario(scenarios, argc, argv);
}

#else

int main(void)
{
	return 2;
}

#endif
