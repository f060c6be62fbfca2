/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef WISP_BENCH_STORE_H
#define WISP_BENCH_STORE_H

#include <linux/fs.h>

int wisp_bench_store_init(void);
void wisp_bench_store_exit(void);

int wisp_bench_store_attach(const struct file *owner, const char *name);
void wisp_bench_store_detach(const struct file *owner);
u64 wisp_bench_store_hits(void);

#endif
