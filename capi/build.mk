PARTS += capi

CAPI_VERSION := $(shell sed -n 's/^version = "\(.*\)"$$/\1/p' Cargo.toml)

# Never unloaded: exit handlers, thread destructors and plugins hold pointers into it.
CAPI_LINK = $(CC) $(LDFLAGS) -shared -Wl,-soname,libtenon.so.1,--version-script=capi/libtenon.map \
	-Wl,--no-undefined-version,--gc-sections,--as-needed,-z,nodelete,-z,defs,-z,relro,-z,now \
	-Wl,-z,noexecstack,--build-id -Wl,--whole-archive $(OUT)/libtenon_capi.a \
	-Wl,--no-whole-archive -lpthread -ldl -lm -o

.PHONY: capi-archive
capi-archive:
	$(CARGO_BUILD) --package tenon-capi

$(OUT)/libtenon_capi.a: capi-archive ;

# Renamed into place, so that a second make which runs alongside never sees half a file.
$(OUT)/libtenon.so.1: $(OUT)/libtenon_capi.a capi/libtenon.map capi/build.mk
	$(CAPI_LINK) $@.$$$$ && mv $@.$$$$ $@

stage-capi: $(OUT)/libtenon.so.1 stage-headers
	install -CD $< $(STAGE)/lib/libtenon.so.1
	test -L $(STAGE)/lib/libtenon.so || ln -sf libtenon.so.1 $(STAGE)/lib/libtenon.so
	install -CD -m 644 capi/TenonConfig.cmake $(STAGE)/lib/cmake/Tenon/TenonConfig.cmake
	mkdir -p $(STAGE)/lib/pkgconfig
	sed 's/@VERSION@/$(CAPI_VERSION)/' capi/tenon.pc.in > $(STAGE)/lib/pkgconfig/tenon.pc
	sed 's/@VERSION@/$(CAPI_VERSION)/' capi/TenonConfigVersion.cmake.in \
		> $(STAGE)/lib/cmake/Tenon/TenonConfigVersion.cmake
