# The front door. `make help` lists the targets.

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

BUILD ?= $(CURDIR)/build
GEN := $(BUILD)/gen
JOBS ?= $(shell nproc)
export PYTHONPATH := $(CURDIR)/tools:$(CURDIR)/firmware:$(GEN)
export PYTHONPYCACHEPREFIX := $(BUILD)/pycache
export KEYWAY_BUILD := $(BUILD)

include toolchain/toolchain.mk
include toolchain/dpdk.mk
include hw/rtl/rtl.mk
include hw/formal/formal.mk
include bitstreams/bitstreams.mk
include tools/lint.mk
include sim/bench/bench.mk
include sim/pcie/pcie.mk
include sim/check/check.mk
include sim/lab/lab.mk
include tools/kwtools/report/report.mk
include sim/equivalence/equivalence.mk
include sim/coverage/coverage.mk
include sim/qemu/qemu.mk
include hw/p4/p4.mk
include host/bench/bench.mk
include host/fuzz/fuzz.mk
include packaging/packaging.mk
include host/tests/linearizability/linearizability.mk
include host/tests/soak/soak.mk
include host/tests/tsan.mk

# -O1 with line tables alone compiles in half the time, and a report still names every frame's line.
SANITIZE := -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Ddebug=false \
            -Dc_args='-g1 -fno-sanitize-recover=all' -Dcpp_args=-g1

.PHONY: all sanitized models run test test-variants test-differential abi shell clean help

# $(call meson_setup,PREFIX,OPTIONS,ENVIRONMENT) configures PREFIX/meson once.
meson_setup = test -f $(1)/meson/build.ninja || $(3) meson setup $(1)/meson -Dgenerated=$(BUILD) \
	$(2) >$(BUILD)/meson.log || { cat $(BUILD)/meson.log; exit 1; }

# $(call meson_build,PREFIX,OPTIONS) builds in PREFIX/meson and installs into PREFIX/bin.
define meson_build
	@$(call meson_setup,$(1),--prefix $(1) --libdir lib $(2))
	@ninja -C $(1)/meson --quiet
	@meson install -C $(1)/meson --quiet --no-rebuild --only-changed
endef

all: $(ABI) $(CORE_MODEL) ## Build the programs into build/bin
	$(call meson_build,$(BUILD),$(MESON_OPTIONS))

sanitized: $(ABI) $(CORE_MODEL) ## Build them with ASan and UBSan into build/sanitized/bin
	$(call meson_build,$(BUILD)/sanitized,$(SANITIZE))

models: $(CORE_MODEL) $(CARD_MODEL) $(PARSER_MODEL) $(SCHEDULER_MODEL)

run: export TRY = Try: bash -c 'exec 3<>/dev/tcp/127.0.0.1/11211; \
	printf "set hello 0 0 5\r\nworld\r\nget hello\r\nquit\r\n" >&3; cat <&3'
run: all ## Serve memcached's protocol on 127.0.0.1:11211 through the simulated card
	@exec $(BUILD)/bin/keyway-memcached --device sim -p 11211 -U 11211 --ready-message "$$TRY"

PYTEST := pytest -n $(JOBS) --dist loadgroup --no-loadscope-reorder

test: all sanitized $(HAVE_VERILATOR) $(HAVE_YOSYS) $(HAVE_PEERS) $(HAVE_OVS) $(HAVE_PROMTOOL) ## Run the tests; choose some with TESTS='-k incr'
	$(PYTEST) $(TESTS)

test-variants: guest sanitized $(HAVE_PEERS) $(HAVE_OVS) $(HAVE_PROMTOOL) ## Run the servers' tests on every build, device and mode, or on KEYWAY_VARIANTS
	KEYWAY_VARIANTS='$(or $(KEYWAY_VARIANTS),all)' $(PYTEST) $(or $(TESTS),host)

test-differential: all sanitized $(HAVE_PEERS) ## Compare the servers with stock ones on KEYWAY_SEEDS random streams
	KEYWAY_SEEDS=$(or $(KEYWAY_SEEDS),1000) pytest -n $(JOBS) --timeout 0 host -k differential

abi: $(ABI) ## Generate the ABI, with its reference page, into build/gen

shell: $(ABI) $(HAVE_VERILATOR) ## Run CMD, or a shell, with the toolchain on PATH
	@$(or $(CMD),$${SHELL:-sh})

clean: ## Remove build/; the toolchain stays
	rm -rf $(BUILD)

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sort | sed -E 's/:.*## /\t/' | expand -t 19
