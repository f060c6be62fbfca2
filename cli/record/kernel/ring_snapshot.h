/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What overwriting rings hold at one moment, taken while their writers go on. */
#ifndef RECORD_KERNEL_RING_SNAPSHOT_H
#define RECORD_KERNEL_RING_SNAPSHOT_H

#include "record/kernel/cpu_buffer.h"

/* As kernel_source_snapshot() and kernel_source_oldest(). */
u64 ring_snapshot(const cpu_buffers *buffers, struct sink *sink);
u64 ring_snapshot_oldest(const cpu_buffers *buffers);

#endif
