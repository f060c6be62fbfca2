# SPDX-License-Identifier: GPL-2.0-only OR MIT

.PHONY: deps demo-deps lint lint-setup
deps: ## install the Debian packages that "make test" needs
	@scripts/deps

demo-deps:
	@scripts/deps build guest

lint: ## every static check; scripts/lint takes file names
	@scripts/lint

lint-setup: $$(KERNEL_TOOLS)/kselftest.h $$(GENERATED)
	$(file >$(BUILD)/cflags,$(TOOL_CFLAGS))
