# Line and toggle coverage of the RTL. It takes too long for CI.

COVERAGE := $(BUILD)/coverage
# Wider signals are beats of data and tables.
COVERAGE_FLAGS := --coverage-line --coverage-toggle --coverage-max-width 128 \
                  $(CURDIR)/sim/coverage/scope.vlt
COVERAGE_FLOORS := --line-floor 98 --toggle-floor 80

COVERED_DRIVERS := check equivalence volume
COVERED_SUITES := test_core test_core_policies test_inspection test_scheduler_cases test_parser \
                  test_transmit test_mac test_mac_registers test_card_corners
COVERED := $(COVERED_DRIVERS) $(COVERED_SUITES)
# The runs to repeat. The others keep their counts, which hold until the RTL changes.
RUNS ?= $(COVERED)
RUN_SUITES := $(filter-out $(COVERED_DRIVERS),$(RUNS))

.PHONY: coverage cover-suites $(COVERED_DRIVERS:%=cover-%)
coverage: $(addprefix cover-,$(filter $(COVERED_DRIVERS),$(RUNS)) $(if $(RUN_SUITES),suites)) | $(HAVE_PYTHON) ## Report the RTL's line and toggle coverage
	@$(PYTHON) -m kwtools.coverage $(COVERAGE_FLOORS) --toggles $(COVERAGE)/toggles.txt \
		$(COVERED:%=$(COVERAGE)/counts/%) --sources $(filter hw/rtl/%,$(CARD_RTL))

cover-suites: $(ABI) $(HAVE_VERILATOR)
	@rm -rf $(RUN_SUITES:%=$(COVERAGE)/counts/%)
	@KEYWAY_BUILD=$(COVERAGE) KEYWAY_COVERAGE_FLAGS='$(COVERAGE_FLAGS)' \
		pytest -q --timeout 0 -k 'not geometry' $(RUN_SUITES:%=cocotb_tests/%.py)

# Each driver is linked again, and those of its files that see the model are compiled again.
cover-check: MODEL = kw_core --trace-fst --trace-depth 1 $(RTL)
cover-check: SOURCES = sim/card/card.cpp
cover-check: OBJECTS = sim/check/libcheck.a sim/rig/librig.a sim/libsim_card.a host/libkeyway.a
cover-check: ARGUMENTS = '--requests 50000'

cover-equivalence: MODEL = kw_bare_scheduler $(RTL) sim/equivalence/kw_bare_scheduler.sv
cover-equivalence: SOURCES = $(wildcard sim/equivalence/*.cpp)
cover-equivalence: OBJECTS = sim/equivalence/libscheduler.so
cover-equivalence: LIBRARIES = -Wl,-rpath,$(BUILD)/meson/sim/equivalence
cover-equivalence: ARGUMENTS = '1 100'

cover-volume: MODEL = kw_card sim/coverage/adaptors.vlt $(CARD_RTL)
cover-volume: SOURCES = $(wildcard sim/pcie/*.cpp)
cover-volume: OBJECTS = sim/pcie/load/keyway-volume.p/volume.cpp.o sim/pcie/load/libload.a \
                        sim/rig/librig.a sim/libsim_card.a host/libkeyway.a
# The rig links the plain core too.
cover-volume: LIBRARIES = $(CORE_MODEL) -llz4 -lz
cover-volume: ARGUMENTS = 1 2 3 4

$(COVERED_DRIVERS:%=cover-%): cover-%: all
	@echo "Measuring keyway-$*"
	@rm -rf $(COVERAGE)/counts/$* $(COVERAGE)/$*/driver
	@mkdir -p $(COVERAGE)/counts/$* $(COVERAGE)/$*
	@ninja -C $(BUILD)/meson --quiet $(OBJECTS)
	@verilator --cc --exe --build -j $(JOBS) --quiet --Mdir $(COVERAGE)/$* -o driver \
		-MAKEFLAGS '-s $(VERILATOR_MAKEFLAGS) OPT_FAST=-Og OPT_GLOBAL=-Og' \
		-CFLAGS '-std=c++20 $(addprefix -I,$(abspath sim host host/include) $(GEN))' \
		-LDFLAGS '-fno-lto $(OBJECTS:%=$(BUILD)/meson/%) $(LIBRARIES)' \
		$(COVERAGE_FLAGS) hw/rtl/waivers.vlt --top-module $(MODEL) $(abspath $(SOURCES)) \
		>$(COVERAGE)/$*/log
	@cd $(COVERAGE)/counts/$* && for arguments in $(ARGUMENTS); do \
		$(COVERAGE)/$*/driver $$arguments >>$(COVERAGE)/$*/log || exit; done
