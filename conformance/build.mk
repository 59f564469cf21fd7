# Rebuilds the kit's GPU images with clang 22. With another folder here, a packager can then name it
# in TENON_KIT_GPU_IMAGES.
KIT_IMAGES ?= conformance/kernels/images

.PHONY: kit-images
kit-images:
	conformance/kernels/build-gpu-images '$(KIT_IMAGES)'
