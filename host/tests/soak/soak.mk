# Faults under load; see docs/faults.md. `make test` has the shortest run of the same test.

SOAK := host/tests/soak/test_soak.py

.PHONY: soak

soak: all $(BUILD)/linearizable ## Inject faults under load, for SECONDS on each DEVICE; repeat with SEED
	KEYWAY_VARIANTS='$(addprefix plain-,$(or $(DEVICE),soft sim))' \
		KEYWAY_SOAK_SECONDS=$(or $(SECONDS),180) SEED=$(or $(SEED),$$(date +%s)) \
		pytest -q -s --timeout 0 $(SOAK)
