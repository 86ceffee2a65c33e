# Installs each part of the toolchain inside the checkout when a target first needs it.

TOOLCHAIN ?= $(CURDIR)/.toolchain
SYSTEM_PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

# Boost.Context's library alone, where its name is known: the -dev package brings all of Boost's headers.
BOOST_CONTEXT := $(if $(shell grep -s bookworm /etc/os-release),libboost-context1.74.0,libboost-context-dev)
BUILD_PACKAGES := ca-certificates g++ liblz4-dev libpcap0.8-dev librocksdb-dev liburing-dev \
                  libutf8proc-dev libxxhash-dev libzstd-dev ninja-build perl pkgconf python3-venv \
                  zlib1g-dev $(BOOST_CONTEXT)
TEST_PACKAGES := ccache ethtool iproute2 iputils-ping libevent-2.1-7 libpython3.11 libsasl2-2 libsystemd0

# A Go on PATH will do.
OWN_GO := $(if $(filter-out $(TOOLCHAIN)/%,$(shell command -v go)),,go)
PROGRAMS := $(OWN_GO) verilator yosys clang peers ovs deploy promtool
empty :=
export PATH := $(TOOLCHAIN)/python/bin:$(subst $(empty) ,,$(PROGRAMS:%=$(TOOLCHAIN)/%/bin:))$(PATH)
PYTHON := $(TOOLCHAIN)/python/bin/python

# A stamp is named after its lock file's contents, so a checkout's file times do not matter.
digest = $(firstword $(shell cat $(1:%=toolchain/%) | cksum))
HAVE_PYTHON := $(TOOLCHAIN)/python/.installed-$(call digest,python.lock)
CONDA_STAMP := .installed-$(call digest,conda.lock)
HAVE_VERILATOR := $(TOOLCHAIN)/verilator/$(CONDA_STAMP)
HAVE_YOSYS := $(TOOLCHAIN)/yosys/$(CONDA_STAMP)
HAVE_CLANG := $(TOOLCHAIN)/clang/$(CONDA_STAMP)
HAVE_PEERS := $(TOOLCHAIN)/peers/.installed-$(call digest,unpack-peers debian.sh)
HAVE_OVS := $(TOOLCHAIN)/ovs/.installed-$(call digest,unpack-ovs debian.sh)
HAVE_DEPLOY := $(TOOLCHAIN)/deploy/.installed-$(call digest,unpack-deploy debian.sh)
HAVE_PROMTOOL := $(TOOLCHAIN)/promtool/.installed-$(call digest,unpack-promtool debian.sh)
HAVE_FUZZER := $(TOOLCHAIN)/fuzzer/.installed-$(call digest,unpack-fuzzer debian.sh)
HAVE_GO := $(OWN_GO:%=$(TOOLCHAIN)/%/.installed-$(call digest,unpack-go debian.sh))
GOFMT := "$$(go env GOROOT)/bin/gofmt"
export GOPATH := $(TOOLCHAIN)/cache/go
export GOCACHE := $(GOPATH)/build
export GOFLAGS += -modcacherw -buildvcs=false
export KEYWAY_TOOLCHAIN := $(TOOLCHAIN)
export KEYWAY_GUEST := $(TOOLCHAIN)/guest
HAVE_GUEST := $(KEYWAY_GUEST)/.installed-$(call digest,unpack-guest debian.sh)

.PHONY: tools build-packages test-packages lock
# What the checks need beyond a build, so that it can be fetched during one.
tools: $(HAVE_YOSYS) $(HAVE_CLANG) $(HAVE_PEERS) $(HAVE_OVS) $(HAVE_DEPLOY) $(HAVE_PROMTOOL) \
       $(HAVE_FUZZER) $(HAVE_GUEST) $(HAVE_GO)

build-packages:
	@toolchain/system-packages $(BUILD_PACKAGES)

test-packages: | build-packages
	@toolchain/system-packages $(TEST_PACKAGES)

$(HAVE_PYTHON): | build-packages
	@echo "Installing Python packages into $(@D)"
	@rm -rf $(@D)
	@$(SYSTEM_PYTHON) -m venv $(@D)
	@$(PYTHON) -m pip install --quiet --no-compile --require-hashes -r toolchain/python.lock
	@touch $@

$(TOOLCHAIN)/%/$(CONDA_STAMP): | $(HAVE_PYTHON)
	@echo "Installing $* into $(@D)"
	@rm -rf $(@D)
	@$(PYTHON) toolchain/conda.py install $* $(@D)
	@touch $@

# $(call unpack,NAME,WHAT) fills the stamp's directory with toolchain/unpack-NAME.
define unpack
	@echo "Unpacking $(2) into $(@D)"
	@rm -rf $(@D)
	@toolchain/unpack-$(1) $(@D)
	@touch $@
endef

$(HAVE_PEERS): | test-packages
	$(call unpack,peers,stock memcached and Redis with their tools)

$(HAVE_OVS): | test-packages
	$(call unpack,ovs,Open vSwitch)

$(HAVE_DEPLOY): | test-packages
	$(call unpack,deploy,twemproxy and systemd)

$(HAVE_PROMTOOL): | test-packages
	$(call unpack,promtool,promtool)

$(HAVE_FUZZER): | build-packages
	$(call unpack,fuzzer,clang and libFuzzer)

$(TOOLCHAIN)/go/.installed-%:
	$(call unpack,go,Go)

$(HAVE_GUEST): | test-packages
	$(call unpack,guest,QEMU with a kernel and busybox)

lock: $(HAVE_PYTHON) ## Resolve the toolchain again and rewrite its lock files
	cd toolchain && uv pip compile --quiet --no-header --generate-hashes python.in -o python.lock
	$(PYTHON) toolchain/conda.py lock
