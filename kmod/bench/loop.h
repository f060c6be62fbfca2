/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef WISP_BENCH_LOOP_H
#define WISP_BENCH_LOOP_H

#include <wisp/bench.h>

#define WISP_BENCH_MAX_PAYLOAD 256

int wisp_bench_loop(const struct wisp_bench_loop *loop);

#endif
