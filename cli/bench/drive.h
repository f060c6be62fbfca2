/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* These run a workload, and fill in its half of the measurement. */
#ifndef BENCH_DRIVE_H
#define BENCH_DRIVE_H

#include "bench/trial.h"

int drive_loop(struct trial *trial);
int drive_each_hit(struct trial *trial);
int drive_all_cpus(struct trial *trial);
int drive_paced(struct trial *trial);
int drive_syscalls(struct trial *trial);
int drive_switches(struct trial *trial);
int drive_hackbench(struct trial *trial);

#endif
