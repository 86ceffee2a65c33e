# The host runtime under ThreadSanitizer. docs/faults.md says what that covers.

TSAN := $(BUILD)/tsan
TSAN_SETUP := -Db_sanitize=thread -Db_lundef=false -Doptimization=g -Ddebug=false -Dc_args=-g1 -Dsim=false
TSAN_PROGRAMS := host/apps/memcached/keyway-memcached host/tools/keywayctl/keywayctl \
	host/tests/soak/saboteur
MORE_TSAN_PROGRAMS := host/apps/openflow/keyway-openflow host/apps/search/keyway-search \
	host/apps/spin/keyway-spin host/tests/preempt/stager \
	$(addprefix host/tests/runtime/,bank greeter probe)

TSAN_VARIANTS := tsan-soft-compact tsan-soft-spread-gateways2
# The first three need RocksDB or keyway-load, the next races on purpose, and the last is too slow.
TSAN_LEFT_OUT := rocksdb cannot_hand_over test_load_servers without_exclusion cut_anywhere
# gcc's ThreadSanitizer cannot start where addresses are very random, and a container may forbid setarch.
# io_sync=0 keeps it from taking the use of any two sockets as an order between their threads.
TSAN_PYTEST = TSAN_OPTIONS=io_sync=0 $$(setarch -R true 2>/dev/null && echo setarch -R) pytest

.PHONY: test-tsan test-tsan-short

define tsan_build
	@$(call meson_setup,$(TSAN),$(TSAN_SETUP))
	@ninja -C $(TSAN)/meson --quiet $(1)
	@mkdir -p $(TSAN)/bin
	@ln -sfr $(addprefix $(TSAN)/meson/,$(1)) $(TSAN)/bin
endef

test-tsan-short: $(ABI) $(HAVE_VERILATOR) $(BUILD)/linearizable
	$(call tsan_build,$(TSAN_PROGRAMS))
	KEYWAY_VARIANTS=tsan-soft-spread-gateways2 $(TSAN_PYTEST) $(SOAK) host/tests/soak/planted_race.py

test-tsan: $(ABI) $(HAVE_VERILATOR) $(BUILD)/linearizable ## Run the soak and the concurrent tests under ThreadSanitizer
	$(call tsan_build,$(TSAN_PROGRAMS) $(MORE_TSAN_PROGRAMS))
	KEYWAY_VARIANTS='$(TSAN_VARIANTS) tsan-soft-dedicated-epoll' KEYWAY_SOAK_SECONDS=$(SECONDS) \
		$(TSAN_PYTEST) --timeout 0 $(SOAK) host/tests/soak/planted_race.py
	KEYWAY_VARIANTS='$(TSAN_VARIANTS)' $(TSAN_PYTEST) -n $(JOBS) host/tests \
		-k 'tsan-soft and (concurrent or yields or upgrade or watch) $(TSAN_LEFT_OUT:%=and not %)'
