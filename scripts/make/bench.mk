# SPDX-License-Identifier: GPL-2.0-only OR MIT
#
# Each benchmark leaves its results in $(BUILD)/bench, and scripts/bench/report judges them.
# They run one after another, since a native time needs the machine to itself.

BENCH_KERNELS ?= 6.1 6.12
MEASURE := scripts/bench/measure --build $(BUILD)
REPORT := scripts/bench/report --build $(BUILD)

.PHONY: bench bench-quick bench-kernel bench-ring bench-page

bench: ## every benchmark, with a verdict on each target
	@rm -f $(BUILD)/bench/*.json && mkdir -p $(BUILD)/bench
	@for part in kernel ring app read; do $(MAKE) bench-$$part || exit; done
	@$(REPORT)

bench-quick: $(BUILD)/wisp modules ## wisp's instruction counts alone, on KERNEL
	@$(MEASURE) --kernel $(RELEASE) quick

bench-kernel: $(BUILD)/wisp
	@for kernel in $(BENCH_KERNELS); do \
		$(MAKE) modules KERNEL=$$kernel && $(MEASURE) --kernel $$kernel || exit; \
	done

$(BUILD)/bench/ring: $(BUILD)/obj/scripts/bench/ring.o $(BUILD)/tool.a
	$(call say,LD,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -pthread

bench-ring: $(BUILD)/bench/ring
	$(Q)$< >$<.json

bench-page: ## put the last "make bench" in Documentation/overhead.md
	@$(REPORT) --page Documentation/overhead.md
