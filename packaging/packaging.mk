# Installs the build, or packs it for Debian. docs/install.md is the manual.

PREFIX ?= /usr/local
# Meson would obey it when it fills build/.
unexport DESTDIR
PACKAGING_PACKAGES := dpkg-dev help2man
TEST_PACKAGES += $(PACKAGING_PACKAGES)
# Through the environment, so that no shell reads a path.
install uninstall: export KEYWAY_PREFIX = $(PREFIX)
install uninstall: export KEYWAY_DESTDIR = $(DESTDIR)
PLACE := --prefix="$$KEYWAY_PREFIX" --destdir="$$KEYWAY_DESTDIR"
DEB_COMPRESSION ?= xz

.PHONY: install uninstall deb test-install packaging-packages
packaging-packages: | build-packages
	@toolchain/system-packages $(PACKAGING_PACKAGES)

install: all packaging-packages ## Install into PREFIX (default /usr/local), under any DESTDIR
	@$(SYSTEM_PYTHON) -B packaging/install.py $(PLACE) --build $(BUILD)

uninstall: ## Remove what install put in PREFIX
	@$(SYSTEM_PYTHON) -B packaging/install.py $(PLACE) --remove

deb: all packaging-packages ## Build a Debian package into DEB_DIR (default build)
	@$(SYSTEM_PYTHON) -B packaging/deb.py $(BUILD) '$(or $(DEB_DIR),$(BUILD))' $(DEB_COMPRESSION)

test test-variants: $(HAVE_DEPLOY)

test-install: guest $(HAVE_DEPLOY) ## Test an install from a fresh clone, and the package under lintian and systemd
	@toolchain/system-packages lintian
	pytest packaging/tests/slow --timeout 3600 $(TESTS)
