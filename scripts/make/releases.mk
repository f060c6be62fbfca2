# SPDX-License-Identifier: GPL-2.0-only OR MIT
#
# Tools that claim to be older and newer than the module, for selftests/guest/releases_test.py.

.PHONY: other-releases
other-releases: $(BUILD)/selftests/wisp-older $(BUILD)/selftests/wisp-newer

RELEASE_AWARE := cli/record/kernel/module.c cli/doctor/module.c

$(BUILD)/selftests/wisp-%: selftests/lib/other_release.h $(BUILD)/wisp
	$(call say,LD,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(TOOL_CFLAGS) -Wno-type-limits -DRELEASE_$* -include $< -o $@ $(RELEASE_AWARE) \
		$(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(RELEASE_AWARE),$(TOOL_SOURCES))) \
		$(TOOL_LIBS)
