# SPDX-License-Identifier: GPL-2.0-only OR MIT
#
# The libraries that applications link. Each is compiled twice: in the archive all symbols are
# hidden, so that a shared library that links it has a copy to itself.

LIBWISP_SONAME := libwisp.so.1
FUNCTIONS_SONAME := libwisp-functions.so.1
LIBWISP_SOURCES := $(wildcard lib/libwisp/*.c)
FUNCTIONS_SOURCES := $(wildcard lib/libwisp/functions/*.c)
LIBWISP_CFLAGS := $(BASE_CFLAGS) -Iinclude -Iinclude/uapi -Ilib -fPIC -fno-plt -fvisibility=hidden
# Lazy binding is not for signal handlers, and writers may outlive a dlclose().
# Each further segment would cost every program a mapping and a page at its start.
LIBWISP_LDFLAGS := -shared -pthread -Wl,-z,now,-z,nodelete,-z,defs,-z,noseparate-code

ALL += $(BUILD)/libwisp.a $(BUILD)/libwisp.so $(BUILD)/libwisp-functions.so

define libwisp_objects
$(BUILD)/libwisp/$1/%.o: lib/libwisp/%.c
	$$(call say,CC,$$@)
	@mkdir -p $$(@D)
	$$(Q)$$(CC) $$(LIBWISP_CFLAGS) $2 $$(PREFIX_MAP) $$(CPPFLAGS) $$(CFLAGS) -MMD -MP -c -o $$@ $$<
endef

$(eval $(call libwisp_objects,static,-DWISP_API=))
$(eval $(call libwisp_objects,shared,))

$(BUILD)/libwisp.a: $(LIBWISP_SOURCES:lib/libwisp/%.c=$(BUILD)/libwisp/static/%.o)
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcsD $@ $^

$(BUILD)/$(LIBWISP_SONAME): $(LIBWISP_SOURCES:lib/libwisp/%.c=$(BUILD)/libwisp/shared/%.o) \
		lib/libwisp/libwisp.map
	$(call say,LD,$@)
	$(Q)$(CC) $(CFLAGS) $(LIBWISP_LDFLAGS) $(LDFLAGS) -Wl,-soname,$(@F) \
		-Wl,--version-script,$(filter %.map,$^) -o $@ $(filter %.o,$^)

# The run path lets LD_PRELOAD=build/libwisp-functions.so find libwisp beside it.
$(BUILD)/$(FUNCTIONS_SONAME): $(FUNCTIONS_SOURCES:lib/libwisp/%.c=$(BUILD)/libwisp/shared/%.o) \
		$(BUILD)/$(LIBWISP_SONAME)
	$(call say,LD,$@)
	$(Q)$(CC) $(CFLAGS) $(LIBWISP_LDFLAGS) $(LDFLAGS) -Wl,-soname,$(@F),-rpath,'$$ORIGIN' -o $@ $^

$(BUILD)/libwisp.so $(BUILD)/libwisp-functions.so: %: %.1
	$(Q)ln -sf $(<F) $@

-include $(call sources,$(BUILD)/libwisp,*.d)
