# SPDX-License-Identifier: GPL-2.0-only OR MIT
#
# The example server, and a first latency report from it. The module is loaded only in the guest.

SERVER := $(BUILD)/examples/server
SERVER_SOURCES := $(wildcard Documentation/examples/server/*.c)

.PHONY: demo demo-run examples
examples: $(SERVER) ## the example server

$(SERVER): $(SERVER_SOURCES) Documentation/examples/server/server.h $(BUILD)/libwisp.a
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(BASE_CFLAGS) -Iinclude $(PREFIX_MAP) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ \
		$(SERVER_SOURCES) $(BUILD)/libwisp.a

# A second make, because the first looked for libraries and kernels before they were installed.
demo: demo-deps ## record the example server in a guest, and say why its slow requests were slow
	$(Q)$(MAKE) -j$(JOBS) all examples
	$(Q)$(MAKE) demo-run

# With --icount, neither emulation nor a busy host adds stalls of its own to the planted ones.
demo-run:
	@echo 'Recording the example server in a guest, where an instruction takes 1 ns...'
	$(Q)scripts/guest --icount --build $(BUILD) --share $(BUILD) \
		wisp record -q -o $(BUILD)/demo.wisp -- $(SERVER)
	@echo
	$(Q)$(BUILD)/wisp latency --html $(BUILD)/demo.html $(BUILD)/demo.wisp
	@echo 'The trace is $(BUILD)/demo.wisp, and the report as a page is $(BUILD)/demo.html.'
	@echo 'Next: $(BUILD)/wisp latency --explain 1 $(BUILD)/demo.wisp'
