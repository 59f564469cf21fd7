# Builds Tenon into a staged tree that has the installed layout. Each part says how it is staged
# and shown in the `build.mk` beside it.

CARGO ?= cargo
CARGO_TARGET_DIR ?= $(CURDIR)/target
PROFILE ?= release
TENON_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tenon-tools
export CARGO_TARGET_DIR TENON_TOOLS

CARGO_BUILD = $(CARGO) build --locked --profile $(PROFILE)
OUT = $(CARGO_TARGET_DIR)/$(CARGO_BUILD_TARGET:%=%/)$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
STAGE = $(OUT)/stage

.DEFAULT_GOAL := all
.NOTPARALLEL:

# A part adds to these: PARTS for its `stage-NAME` target, DEMOS for a step of `make demo`.
PARTS :=
DEMOS :=
include plugins/cpu/build.mk $(filter-out plugins/cpu/%,$(wildcard */build.mk plugins/*/build.mk))

.PHONY: all demo test test-real tools lint semver clean $(PARTS:%=stage-%) $(DEMOS)

all: $(PARTS:%=stage-%)

demo: $(DEMOS)

# Needs only Rust, a C compiler and a C++ compiler.
test:
	$(CARGO) test --locked --workspace

# The test targets named `real_*`, which need what `tools` installs.
test-real: tools
	$(CARGO) test --locked --workspace --test 'real_*'

tools:
	.ci/install-tools

lint:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked --workspace --test 'real_*' -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --locked --workspace --no-deps
	shellcheck $$(git grep -n '^#!.*sh$$' | sed -n 's/:1:#!.*//p')

# The public crates against what was released.
semver:
	CARGO='$(CARGO)' .ci/check-semver

# The stated minimum Rust accepts every crate.
oldest-rust: tools
	PATH="$(TENON_TOOLS)/oldest-rust/bin:$$PATH" cargo check --locked --workspace --keep-going \
	    --target-dir $(CARGO_TARGET_DIR)/oldest-rust

clean:
	$(CARGO) clean
