# The host's benchmarks. They take wall-clock time, so the machine should be otherwise idle.

BENCH_PYTHON = PYTHONPATH=$(PYTHONPATH):$(CURDIR)/host/tests:$(CURDIR)/host/bench $(PYTHON)
bench_option = $(if $($(2)),--$(1)='$($(2))')

.PHONY: bench-rocksdb bench-cache

bench-rocksdb: all ## Measure what preemption does for keyway-rocksdb's GETs among scans, in wall-clock time
	@$(BENCH_PYTHON) host/bench/rocksdb_preemption.py \
		$(call bench_option,value-size,VALUE_BYTES) $(call bench_option,rounds,ROUNDS)

bench-cache: all $(HAVE_PEERS) ## Compare hit ratios and memory with stock memcached's; for more, CACHE='--all --scale 4'
	@$(BENCH_PYTHON) host/bench/hit_ratio.py $(CACHE)

