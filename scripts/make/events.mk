# SPDX-License-Identifier: GPL-2.0-only OR MIT

GENERATED += $(BUILD)/generated/syscall_tables.h

$(BUILD)/generated/syscall_tables.h: scripts/syscall-tables
	$(call say,GEN,$@)
	@mkdir -p $(@D)
	$(Q)$< $(CC) $(CPPFLAGS) >$@
