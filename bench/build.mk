# `make bench ONLY=openmp` runs the cases whose names contain that word.
.PHONY: bench
bench: tools stage-headers stage-capi stage-openmp stage-cpu stage-cuda
	$(CARGO) run --locked --quiet --package tenon-bench -- $(STAGE) $(ONLY)
