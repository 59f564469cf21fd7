PARTS += offload

OFFLOAD_DIR = $(STAGE)/lib/tenon/offload
OFFLOAD_SONAME = libLLVMOffload.so.22.1

.PHONY: offload-archive
offload-archive:
	$(CARGO_BUILD) --package tenon-offload

$(OUT)/libtenon_offload.a: offload-archive ;

$(OUT)/$(OFFLOAD_SONAME): $(OUT)/libtenon_offload.a $(OUT)/libtenon.so.1 offload/exports.map capi/build.mk
	$(call CLIENT_LINK,offload/exports.map,$<)

stage-offload: stage-capi stage-cpu $(OUT)/$(OFFLOAD_SONAME)
	install -CD $(OUT)/$(OFFLOAD_SONAME) $(OFFLOAD_DIR)/$(OFFLOAD_SONAME)
	test -L $(OFFLOAD_DIR)/libLLVMOffload.so || ln -sf $(OFFLOAD_SONAME) $(OFFLOAD_DIR)/libLLVMOffload.so

bench: stage-offload
