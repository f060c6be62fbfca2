/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the benchmark changes on the machine, and how it is put back. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include <signal.h>
#include <time.h>

#include "bench/trial.h"

/* Gives @setup its device and folder, or says what is missing. */
int machine_prepare(struct bench_setup *setup);
/* Also after machine_prepare() has failed. */
void machine_restore(struct bench_setup *setup);

void machine_empty_folder(const char *folder);

/* Loads an installed module, or fails as modprobe did. */
int machine_load_module(struct trial *trial, const char *name);

extern volatile sig_atomic_t machine_stop_signal;

/* The signal that asked for an early end, or 0. */
static inline int machine_interrupted(void)
{
	return machine_stop_signal;
}

/* Nanoseconds; 0 for the clock of a process that is gone. */

#endif
