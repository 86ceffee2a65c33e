# The linters and the formatters.

.PHONY: lint lint-rtl lint-c lint-python format

tracked = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
C_UNITS = $(call tracked,'*.c' '*.cpp')
C_FILES = $(C_UNITS) $(call tracked,'*.h' '*.hpp')
TIDY = $(C_UNITS)
# The static analyser's budget for a function. This is its own default.
TIDY_NODES = 225000
TIDY_FLAGS = $(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES))

lint: lint-rtl lint-python lint-c ## Run every linter and the type checker

lint-rtl: $(ABI) $(HAVE_VERILATOR)
	@echo verilator -Wall
	@verilator --lint-only -Wall --assert --quiet --top-module kw_top -DKW_CLOCK_MHZ=100 \
		-DKW_HBM_CATTRIP -DKW_QSFP_SIDEBAND hw/rtl/waivers.vlt $(BOARD_RTL) $(BLACK_BOXES)

lint-python: $(ABI)
	ruff format --check --quiet
	ruff check --quiet
	MYPYPATH=$(GEN) mypy --cache-dir $(BUILD)/mypy

lint-c: all $(HAVE_CLANG)
	@echo clang-format, clang-tidy
	@clang-format --dry-run --Werror $(C_FILES)
	@mkdir -p $(BUILD)/tidy
	@$(PYTHON) -m kwtools.compile_commands <$(BUILD)/meson/compile_commands.json \
		>$(BUILD)/tidy/compile_commands.json
	@ls -S $(TIDY) | xargs -P $(JOBS) -n 1 clang-tidy --quiet $(TIDY_FLAGS) -p $(BUILD)/tidy

format: $(HAVE_CLANG) ## Format the C, C++ and Python
	@clang-format -i $(C_FILES)
	@ruff format --quiet
