PARTS += capi

CAPI_VERSION := $(shell sed -n 's/^version = "\(.*\)"$$/\1/p' Cargo.toml)

# Never unloaded: exit handlers, thread destructors and plugins hold pointers into it.
CAPI_LINK = $(CC) $(LDFLAGS) -shared -Wl,-soname,libtenon.so.1,--version-script=capi/libtenon.map \
	-Wl,--no-undefined-version,--gc-sections,--as-needed,-z,nodelete,-z,defs,-z,relro,-z,now \
	-Wl,-z,noexecstack,--build-id -Wl,--whole-archive $(OUT)/libtenon_capi.a \
	-Wl,--no-whole-archive -lpthread -ldl -lm -o

# $(call CLIENT_LINK,VERSION_SCRIPT,ARCHIVE) is the recipe of a library that calls libtenon.so.1 and
# is installed in a folder of LIBDIR/tenon. Its run path leads to libtenon.so.1, so that
# LD_LIBRARY_PATH need name only that folder.
CLIENT_LINK = $(CC) $(LDFLAGS) -shared -Wl,-soname,$(@F),--version-script=$1 \
	-Wl,--enable-new-dtags,-rpath,'$$ORIGIN/../..' \
	-Wl,--gc-sections,--as-needed,-z,nodelete,-z,defs,-z,relro,-z,now,-z,noexecstack,--build-id \
	-Wl,--whole-archive $2 -Wl,--no-whole-archive $(OUT)/libtenon.so.1 -lpthread -ldl -lm \
	-o $@.$$$$ && mv $@.$$$$ $@

.PHONY: capi-archive
capi-archive:
	$(CARGO_BUILD) --package tenon-capi

$(OUT)/libtenon_capi.a: capi-archive ;

# Renamed into place, so that a second make which runs alongside never sees half a file.
$(OUT)/libtenon.so.1: $(OUT)/libtenon_capi.a capi/libtenon.map capi/build.mk
	$(CAPI_LINK) $@.$$$$ && mv $@.$$$$ $@

# A page covers a topic, and each function that its NAME section lists is a link to it.
.PHONY: stage-capi-manuals
stage-capi-manuals:
	install -CD -m 644 -t $(STAGE)/share/man/man3 capi/man/*.3
	for page in capi/man/libtenon-*.3; do \
		for name in $$(sed -n '/^\.SH NAME/{n;s/ \\-.*//;s/,//g;p;q}' $$page); do \
			link=$(STAGE)/share/man/man3/$$name.3; \
			test -L $$link || ln -sf $${page##*/} $$link || exit; done; done

stage-capi: $(OUT)/libtenon.so.1 stage-headers stage-capi-manuals
	install -CD $< $(STAGE)/lib/libtenon.so.1
	test -L $(STAGE)/lib/libtenon.so || ln -sf libtenon.so.1 $(STAGE)/lib/libtenon.so
	install -CD -m 644 capi/TenonConfig.cmake $(STAGE)/lib/cmake/Tenon/TenonConfig.cmake
	mkdir -p $(STAGE)/lib/pkgconfig
	sed 's/@VERSION@/$(CAPI_VERSION)/' capi/tenon.pc.in > $(STAGE)/lib/pkgconfig/tenon.pc
	sed 's/@VERSION@/$(CAPI_VERSION)/' capi/TenonConfigVersion.cmake.in \
		> $(STAGE)/lib/cmake/Tenon/TenonConfigVersion.cmake
