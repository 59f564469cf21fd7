PARTS += manuals packaging-glue

PREFIX ?= /usr/local
# Absolute, or relative to PREFIX.
LIBDIR ?= lib
# `no` writes absolute paths in tenon.pc, as suits a system package.
RELOCATABLE ?= yes

# A cross build sets CARGO_BUILD_TARGET and CC. It needs a `tenon` that runs on the build machine,
# and makes one unless TENON_FOR_BUILD names it.
ifdef CARGO_BUILD_TARGET
ifneq ($(origin CC),default)
export CARGO_TARGET_$(shell echo $(CARGO_BUILD_TARGET) | tr a-z- A-Z_)_LINKER ?= $(CC)
endif
TENON_FOR_BUILD ?= $(CARGO_TARGET_DIR)/debug/tenon
else
TENON_FOR_BUILD ?= $(STAGE)/bin/tenon
endif

.PHONY: tenon-for-build
tenon-for-build:
	env -u CARGO_BUILD_TARGET -u CC -u CFLAGS $(CARGO) build --locked --package tenon-cli

stage-manuals: stage-cli $(if $(filter $(CARGO_TARGET_DIR)/debug/tenon,$(TENON_FOR_BUILD)),tenon-for-build)
	$(TENON_FOR_BUILD) __manuals $(STAGE)/share

stage-packaging-glue:
	install -CD -m 755 -t $(STAGE)/share/tenon/debhelper packaging/debhelper/dh_tenon
	install -CD -m 644 -t $(STAGE)/share/tenon/debhelper packaging/debhelper/tenon.pm
	install -CD -m 644 -t $(STAGE)/share/tenon/rpm packaging/rpm/tenon.attr

# Staged afresh, so that nothing left by an earlier build is installed. The folders go through the
# environment, which needs no quoting.
.PHONY: install
install: export TENON_DESTDIR = $(DESTDIR)
install: export TENON_PREFIX = $(PREFIX)
install: export TENON_LIBDIR = $(LIBDIR)
install: export TENON_RELOCATABLE = $(RELOCATABLE)
install:
	rm -rf $(OUT)/stage-to-install
	$(MAKE) --no-print-directory all STAGE=$(OUT)/stage-to-install
	packaging/install-tree $(OUT)/stage-to-install "$$TENON_DESTDIR" "$$TENON_PREFIX" "$$TENON_LIBDIR"
	rm -rf $(OUT)/stage-to-install

# Debian packages in DIST. `deb` compiles afresh, offline and reproducibly. `deb-quick` packages what
# `make` builds in this checkout, to try a change to packaging/debian.
.PHONY: deb deb-quick
deb:
	packaging/build-debs '$(DIST)'

deb-quick:
	rm -rf $(OUT)/stage-to-deb
	$(MAKE) --no-print-directory all STAGE=$(OUT)/stage-to-deb
	packaging/build-debs '$(DIST)' $(OUT)/stage-to-deb
	rm -rf $(OUT)/stage-to-deb

# A Debian source package or a source RPM in DIST, with every crate vendored.
.PHONY: dsc srpm
dsc:
	packaging/build-dsc '$(DIST)'

srpm:
	packaging/build-srpm '$(DIST)'

# `make test-release ONLY=debs` runs one proof.
.PHONY: test-release
test-release: tools
	packaging/test-release $(ONLY)

lint: lint-perl
.PHONY: lint-perl
lint-perl:
	perlcritic --quiet packaging/debhelper
