# `make bench ONLY=openmp` runs the cases whose names contain that word.
.PHONY: bench
bench: tools stage-headers stage-capi stage-openmp stage-cpu stage-cuda
	CUDA_LIBRARY_PATH=$(TENON_TOOLS)/cuda $(CARGO_BUILD) --package tenon-bench --features cust --bin bench-cust
	$(CARGO) run --locked --quiet --package tenon-bench -- $(STAGE) $(ONLY)
