// SPDX-License-Identifier: GPL-2.0-only
#include <linux/tracepoint.h>

static void __maybe_unused test(void)
{
	srcu_read_unlock_fast_notrace(&tracepoint_srcu,
				      srcu_read_lock_fast_notrace(&tracepoint_srcu));
}
