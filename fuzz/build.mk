FUZZ_TARGETS ?= $(basename $(notdir $(wildcard fuzz/fuzz_targets/*.rs)))
FUZZ_SECONDS ?= 40
FUZZ_OUT = $(CARGO_TARGET_DIR)/fuzz

# The parsers have no `unsafe`, so a sanitizer would cost a nightly compiler and find nothing more.
FUZZ = PATH="$(TENON_TOOLS)/bin:$$PATH" $(CARGO) fuzz
FUZZ_OPTIONS = --sanitizer none --target-dir $(FUZZ_OUT)

.PHONY: fuzz lint-fuzz

# The corpus grows from run to run. An input that fails is saved under fuzz/artifacts.
fuzz: tools
	$(FUZZ) --version || $(CARGO) install --locked --debug --root $(TENON_TOOLS) cargo-fuzz@0.13.2
	fuzz/make-seeds $(FUZZ_OUT)/corpus
	for target in $(FUZZ_TARGETS); do \
	    $(FUZZ) run $(FUZZ_OPTIONS) $$target $(FUZZ_OUT)/corpus/$$target -- \
	        -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_final_stats=1 || exit; \
	done

lint: lint-fuzz

lint-fuzz:
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) clippy --manifest-path fuzz/Cargo.toml --locked --no-default-features -- -D warnings
