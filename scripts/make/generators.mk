# SPDX-License-Identifier: GPL-2.0-only OR MIT
#
# Programs that write traces by hand, for tests in Python.

GENERATORS := $(patsubst %.c,$(BUILD)/%,$(wildcard selftests/generators/*.c))

$(GENERATORS): $(BUILD)/%: $(addprefix $(BUILD)/asan/,obj/%.o helpers.a tool.a)
	$(call link_test,$(CC) $(SANITIZE),$*.c)
