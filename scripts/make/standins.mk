# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Until one of the two functions called threads_free() is renamed.
$(foreach variant,$(BUILD) $(BUILD)/asan,$(patsubst %.c,$(variant)/obj/%.o,\
	$(wildcard cli/record/user/*.c))): TOOL_CFLAGS += -Dthreads_free=user_threads_free
