# SPDX-License-Identifier: GPL-2.0-only OR MIT
#
# The programs that tests trace. One that needs more flags says so in a line of its own:
#	/* build: -O0 -static */

PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard selftests/programs/*.c))
PROGRAM_LIBRARY := $(BUILD)/libwisp.a
build_flags = $(shell sed -n 's|^/\* build: \(.*\) \*/$$|\1|p' $1)

.PHONY: programs
programs: $(PROGRAMS)

$(PROGRAMS): $(BUILD)/%: %.c $(PROGRAM_LIBRARY)
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(BASE_CFLAGS) -Iinclude -Iinclude/uapi $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -MMD -MP \
		-o $@ $< $(PROGRAM_LIBRARY) $(call build_flags,$<)

-include $(PROGRAMS:=.d)
