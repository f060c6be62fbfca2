/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* How a CPU's share of memory is divided among its rings. */
#ifndef WISP_RING_LAYOUT_H
#define WISP_RING_LAYOUT_H

#include <wisp/ring.h>

#include "wisp_env.h"

/*
 * Fills in the geometry of @header for event rings of @size bytes in all, which is 0 or at least
 * WISP_MIN_BUFFER_SIZE. Returns the bytes needed, with the header and the ring of tasks.
 */
size_t wisp_ring_lay_out(struct wisp_cpu_header *header, size_t size, bool overwrite);

#endif
