PARTS += cuda

# `make CUDA_FEATURES=linked` links the driver's library instead of opening it at init.
stage-cuda:
	$(CARGO_BUILD) --package tenon-cuda --features '$(CUDA_FEATURES)'
	install -CD $(OUT)/libtenon_cuda.so $(STAGE)/lib/tenon/plugins/libtenon_cuda.so
