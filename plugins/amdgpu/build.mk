PARTS += amdgpu

# `make AMDGPU_FEATURES=linked` links the driver's library instead of opening it at init.
stage-amdgpu:
	$(CARGO_BUILD) --package tenon-amdgpu --features '$(AMDGPU_FEATURES)'
	install -CD $(OUT)/libtenon_amdgpu.so $(STAGE)/lib/tenon/plugins/libtenon_amdgpu.so
