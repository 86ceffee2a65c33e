# The P4 reference. p4c and BMv2 are not packaged, so its tests skip unless they are on PATH.

.PHONY: test-p4
test-p4: all ## Compare the P4 reference on BMv2 with the RTL and the C; TESTS chooses, as for test
	@ninja -C $(BUILD)/meson --quiet hw/p4/tests/keyway-player
	PYTHONPATH=$$PYTHONPATH:$(CURDIR)/cocotb_tests pytest hw/p4/tests $(TESTS)
