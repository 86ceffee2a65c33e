# The proofs. Logs and waveforms go to build/formal.

FORMAL = $(PYTHON) -m kwtools.formal --abi $(GEN)/kw_abi_pkg.sv --directory $(BUILD)/formal \
         --jobs $(JOBS) --only '$(PROOFS)' $(sort $(wildcard hw/formal/*.py))

.PHONY: formal formal-deep
formal: $(ABI) $(HAVE_YOSYS) ## Prove the RTL's properties; choose some with PROOFS=scheduler/covers
	@$(FORMAL)

formal-deep: $(ABI) $(HAVE_YOSYS) ## Run the proofs that are too long for CI
	@$(FORMAL) --deep
