# libFuzzer on each server's own framer and handlers. docs/runtime.md says how to add a target.

FUZZ_SECONDS ?= 3
FUZZ := $(BUILD)/fuzz
FUZZ_CC := $(TOOLCHAIN)/fuzzer/bin/cc
FUZZ_TARGETS := $(notdir $(basename $(wildcard host/fuzz/targets/*.command)))
FUZZ_PROGRAMS = $(sort $(shell cut -d ' ' -f 1 host/fuzz/targets/*.command))
# Clang 14's ASan can fail to start a position-independent program where addresses are very random.
FUZZ_OPTIONS = -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Dc_link_args=-no-pie \
	-Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -Wno-missing-field-initializers' \
	-Dlibfuzzer=$$($(FUZZ_CC) -print-file-name=libclang_rt.fuzzer_no_main-$$(uname -m).a)

.PHONY: fuzz fuzzers

fuzzers: $(ABI) $(CORE_MODEL) $(HAVE_FUZZER)
	@$(call meson_setup,$(FUZZ),$(FUZZ_OPTIONS),CC=$(FUZZ_CC))
	@ninja -C $(FUZZ)/meson --quiet $(FUZZ_PROGRAMS)

fuzz: fuzzers ## Fuzz each parser for FUZZ_SECONDS; choose some with FUZZ_TARGETS=text
	@printf '%s\n' $(FUZZ_TARGETS) | xargs -P $(JOBS) -n 1 host/fuzz/run $(FUZZ) $(FUZZ_SECONDS)
