# Rebuilds the kit's GPU images with clang 22. With another folder here, a packager can then name it
# in TENON_KIT_GPU_IMAGES.
KIT_IMAGES ?= conformance/kernels/images

.PHONY: kit-images
kit-images:
	conformance/kernels/build-gpu-images '$(KIT_IMAGES)'

# Runs the kit on mutants of the C scaffold. It takes a while, so CI does not. It needs Python 3.
MUTANTS ?= 300
MUTATOR_VERSION = 1.14.1
MUTATOR = $(TENON_TOOLS)/universalmutator-$(MUTATOR_VERSION)

.PHONY: mutants
mutants: stage-cli stage-cpu
	[ -x '$(MUTATOR)/bin/mutate' ] || { python3 -m venv '$(MUTATOR)' && \
	    '$(MUTATOR)/bin/pip' install -q universalmutator==$(MUTATOR_VERSION); }
	conformance/mutants/run '$(MUTATOR)/bin/mutate' $(STAGE)/bin/tenon \
	    $(STAGE)/lib/tenon/plugins/libtenon_cpu.so $(CARGO_TARGET_DIR)/mutants $(MUTANTS)
