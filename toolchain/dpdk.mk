# DPDK is optional. The build uses the system's, or else the one in the toolchain if it is there.

SYSTEM_DPDK := $(shell pkg-config --modversion libdpdk 2>/dev/null)
DPDK_STAMP := $(TOOLCHAIN)/dpdk/.installed-$(call digest,unpack-dpdk debian.sh)
HAVE_DPDK := $(if $(SYSTEM_DPDK),,$(DPDK_STAMP))
# These goals fetch it, and must do so before anything is configured.
DPDK_GOALS := dpdk test test-% lint lint-c bench-host%

.PHONY: dpdk look-for-dpdk
dpdk: all ## Build with --device dpdk, unpacking DPDK into the toolchain if the system has none

$(DPDK_STAMP): | test-packages
	$(call unpack,dpdk,DPDK)

# Meson reads this file, and so configures again when it changes.
all sanitized: $(BUILD)/dpdk-found
$(BUILD)/dpdk-found: look-for-dpdk $(if $(filter $(DPDK_GOALS),$(MAKECMDGOALS)),$(HAVE_DPDK))
	@mkdir -p $(@D)
	@found=$(or $(SYSTEM_DPDK),$$(ls $(DPDK_STAMP) 2>/dev/null)); \
		echo "$$found" | cmp -s - $@ || echo "$$found" >$@
