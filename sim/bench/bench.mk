# The benchmarks. Nothing here is built for `make` or `make run`.

PARSER_MODEL := $(BUILD)/models/kw_bare_parser/model.a
$(PARSER_MODEL): sim/bench/kw_bare_parser.sv
$(PARSER_MODEL): RTL += sim/bench/kw_bare_parser.sv

# clang-tidy reads the model's header.
lint-c: $(PARSER_MODEL)

.PHONY: bench
bench: all $(PARSER_MODEL) $(CARD_MODEL) ## Measure the core and the card in simulated time, and an idle server's use of the CPU
	@ninja -C $(BUILD)/meson --quiet sim/bench/keyway-bench sim/bench/keyway-card-bench
	@$(BUILD)/meson/sim/bench/keyway-bench
	@$(BUILD)/meson/sim/bench/keyway-card-bench
	@$(BENCH_PYTHON) host/bench/idle.py
