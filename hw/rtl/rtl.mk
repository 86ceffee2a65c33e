# Generates the ABI, compiles the RTL with Verilator and synthesises it with Yosys.

ABI := $(GEN)/kw_abi.h
RTL_MODULES := $(filter-out %_pkg.sv,$(wildcard hw/rtl/core/*.sv hw/rtl/core/*/*.sv))
RTL_PACKAGES := hw/rtl/core/kw_pkg.sv $(wildcard hw/rtl/core/*/*_pkg.sv)
RTL := $(GEN)/kw_abi_pkg.sv $(GEN)/kw_registers_pkg.sv $(RTL_PACKAGES) $(GEN)/kw_registers.sv \
       $(RTL_MODULES)
RTL_INPUTS := $(ABI) $(RTL_PACKAGES) $(RTL_MODULES) hw/rtl/waivers.vlt hw/rtl/rtl.mk

# What kw_card adds to the core.
ADAPTOR_FILES := $(wildcard hw/rtl/cdc/*.sv hw/rtl/pcie/*.sv hw/rtl/mac/*.sv hw/rtl/*.sv)
CARD_RTL := $(RTL) $(GEN)/kw_card_registers_pkg.sv $(GEN)/kw_card_registers.sv \
            $(filter %_pkg.sv,$(ADAPTOR_FILES)) $(filter-out %_pkg.sv,$(ADAPTOR_FILES))
BOARD_RTL := $(CARD_RTL) hw/rtl/board/kw_top.sv
BLACK_BOXES := hw/rtl/board/black_boxes.sv

$(ABI): $(wildcard hw/regs/*.rdl tools/kwtools/abi/*.py) | $(HAVE_PYTHON)
	@$(PYTHON) -m kwtools.abi hw/regs $(GEN)

# conda's Verilator names its own compiler, which is not installed.
VERILATOR_MAKEFLAGS := CXX=g++ LINK=g++ AR=ar OPT_FAST=-O2 OPT_SLOW=-O0 OPT_GLOBAL=-O2
VERILATE := verilator --cc --build -j $(JOBS) -O3 --x-assign fast --x-initial fast --quiet \
            -CFLAGS -fPIC -MAKEFLAGS '-s $(VERILATOR_MAKEFLAGS)'

CORE_MODEL := $(BUILD)/models/kw_core/model.a
# It is installed, so its messages must not name the toolchain's directory.
$(CORE_MODEL): MODEL_FLAGS := --trace-fst --trace-structs -CFLAGS -fmacro-prefix-map=$(TOOLCHAIN)/=

CARD_MODEL := $(BUILD)/models/kw_card/model.a
$(CARD_MODEL): $(ADAPTOR_FILES)
$(CARD_MODEL): RTL := $(CARD_RTL)

# build/models/TOP/ holds VTOP.h, and in model.a the model with Verilator's runtime.
$(BUILD)/models/%/model.a: $(RTL_INPUTS) | $(HAVE_VERILATOR)
	@echo "Verilating $*"
	@rm -rf $(@D) && mkdir -p $(@D)
	@$(VERILATE) $(MODEL_FLAGS) --top-module $* --Mdir $(@D) hw/rtl/waivers.vlt $(RTL) >$(@D)/log
	@ar rcs $@ $(@D)/*.o

.PHONY: synth
TOP ?= kw_top
synth: $(ABI) $(HAVE_YOSYS) ## Map the whole card, or TOP=module, to UltraScale+ and check its depth and size
	@$(PYTHON) -m kwtools.synth --top $(TOP) $(BOARD:%=--board %) \
		--directory $(BUILD)/synth/$(TOP) $(BOARD_RTL) $(BLACK_BOXES)
