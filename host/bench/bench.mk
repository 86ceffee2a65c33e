# The host's benchmarks. They take wall-clock time, so the machine should be otherwise idle.

BENCH_PYTHON = PYTHONPATH=$(PYTHONPATH):$(CURDIR)/host/tests:$(CURDIR)/host/bench $(PYTHON)
bench_option = $(if $($(2)),--$(1)='$($(2))')

.PHONY: bench-host bench-packages bench-rocksdb bench-cache bench-upgrade
bench-host: all $(HAVE_PEERS) | bench-packages ## Measure the servers beside their peers; for less, ROWS='tcp udp' ROUNDS=3 SECONDS=0.3
	@$(BENCH_PYTHON) -m harness --json $(BUILD)/bench-host.json $(call bench_option,rows,ROWS) \
		$(call bench_option,rounds,ROUNDS) $(call bench_option,seconds,SECONDS) \
		$(call bench_option,keys,KEYS) $(call bench_option,value-size,VALUE_BYTES) \
		$(call bench_option,flags,FLAGS)

bench-packages: | test-packages
	@toolchain/system-packages valgrind

bench-rocksdb: all ## Measure what preemption does for keyway-rocksdb's GETs among scans, in wall-clock time
	@$(BENCH_PYTHON) host/bench/rocksdb_preemption.py \
		$(call bench_option,value-size,VALUE_BYTES) $(call bench_option,rounds,ROUNDS)

bench-cache: all $(HAVE_PEERS) ## Compare hit ratios and memory with stock memcached's; for more, CACHE='--all --scale 4'
	@$(BENCH_PYTHON) host/bench/hit_ratio.py $(CACHE)

bench-upgrade: all $(HAVE_PEERS) ## Measure a live upgrade's pause under load, at 100 MB and 1 GB, in wall-clock time
	@$(BENCH_PYTHON) host/bench/upgrade_pause.py $(call bench_option,rounds,ROUNDS)
