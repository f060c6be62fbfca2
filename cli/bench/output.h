/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The results, for people and for scripts. */
#ifndef BENCH_OUTPUT_H
#define BENCH_OUTPUT_H

#include "bench/results.h"
#include "util/buffer.h"

void results_put_table(struct buffer *out, const struct results *results);
void results_put_json(struct buffer *out, const struct results *results);

#endif
