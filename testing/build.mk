DEMOS += demo-simulated-gpus

SIMULATE = $(CARGO) run --locked --quiet --package tenon-sim --

# The simulators are for tests and this demonstration: no part stages them.
demo-simulated-gpus: stage-cli stage-cuda stage-amdgpu
	$(STAGE)/bin/tenon check $(STAGE)/lib/tenon/plugins/libtenon_cuda.so \
	    $(STAGE)/lib/tenon/plugins/libtenon_amdgpu.so
	@echo 'SIMULATED: the next two runs use simulated drivers. They say nothing about any GPU.'
	$(SIMULATE) cuda $(STAGE)/bin/tenon conform $(STAGE)/lib/tenon/plugins/libtenon_cuda.so
	$(SIMULATE) hip6 $(STAGE)/bin/tenon conform $(STAGE)/lib/tenon/plugins/libtenon_amdgpu.so

# The folder that receives the archive.
DIST ?= dist

# What a machine with a GPU needs in order to run the kit. Staged afresh, so that it holds no more.
.PHONY: dist
dist:
	rm -rf $(OUT)/stage-to-pack
	$(MAKE) --no-print-directory stage-cli stage-cpu stage-cuda stage-amdgpu STAGE=$(OUT)/stage-to-pack
	packaging/archive/pack $(OUT)/stage-to-pack '$(DIST)'

# The `real_*` tests that CI has no time for. They are marked `#[ignore]`.
test-release: $(if $(ONLY),,test-real-ignored semver)
.PHONY: test-real-ignored
test-real-ignored: tools
	$(CARGO) test --locked --workspace --test 'real_*' -- --ignored
