PARTS += capi

CAPI_VERSION := $(shell sed -n 's/^version = "\(.*\)"$$/\1/p' Cargo.toml)

# Never unloaded: exit handlers, thread destructors and plugins hold pointers into it.
CAPI_LINK = $(CC) $(LDFLAGS) -shared -Wl,-soname,libtenon.so.1,--version-script=capi/libtenon.map \
	-Wl,--no-undefined-version,--gc-sections,--as-needed,-z,nodelete,-z,defs,-z,relro,-z,now \
	-Wl,-z,noexecstack,--build-id -Wl,--whole-archive $(OUT)/libtenon_capi.a \
	-Wl,--no-whole-archive -lpthread -ldl -lm -o

# $(call CLIENT_LINK,VERSION_SCRIPT,ARCHIVE) is the recipe of a library that calls libtenon.so.1 and
# is installed in a folder of LIBDIR/tenon. Its run path leads to libtenon.so.1 from there, and from
# a link in LIBDIR. capi/imports.c finds it from a link anywhere else.
CLIENT_LINK = $(CC) $(LDFLAGS) -shared -Wl,-soname,$(@F),--version-script=$1 \
	-Wl,--enable-new-dtags,-rpath,'$$ORIGIN:$$ORIGIN/../..' \
	-Wl,--gc-sections,--as-needed,-z,nodelete,-z,defs,-z,relro,-z,now,-z,noexecstack,--build-id \
	-Wl,--whole-archive $2 -Wl,--no-whole-archive $(OUT)/libtenon-imports.o -lpthread -ldl -lm \
	-o $@.$$$$ && mv $@.$$$$ $@

$(OUT)/libtenon-functions.h: capi/libtenon.map capi/build.mk
	mkdir -p $(@D)
	awk -F '[ ;]+' 'BEGIN { printf "#define FUNCTIONS(X)" } /^TENON_/ { version = $$1 } \
		/^ +tenon_/ { printf " X(%s, \"%s\")", $$2, version } END { print "" }' $< >$@.$$$$ && mv $@.$$$$ $@

$(OUT)/libtenon-imports.o: capi/imports.c $(OUT)/libtenon-functions.h
	$(CC) $(CPPFLAGS) $(CFLAGS) -std=gnu11 -O2 -fno-lto -fPIC -Wall -Wextra -Werror -I$(OUT) -c $< \
		-o $@.$$$$ && mv $@.$$$$ $@

.PHONY: capi-archive
capi-archive:
	$(CARGO_BUILD) --package tenon-capi

$(OUT)/libtenon_capi.a: capi-archive ;

# Renamed into place, so that a second make which runs alongside never sees half a file. Its
# clients depend on it, and so through it on the imports.
$(OUT)/libtenon.so.1: $(OUT)/libtenon_capi.a capi/libtenon.map capi/build.mk $(OUT)/libtenon-imports.o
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
	install -CD -m 644 -t $(STAGE)/lib/cmake/Tenon capi/TenonConfig.cmake capi/TenonEmbed.cmake
	mkdir -p $(STAGE)/lib/pkgconfig
	sed 's/@VERSION@/$(CAPI_VERSION)/' capi/tenon.pc.in > $(STAGE)/lib/pkgconfig/tenon.pc
	sed 's/@VERSION@/$(CAPI_VERSION)/' capi/TenonConfigVersion.cmake.in \
		> $(STAGE)/lib/cmake/Tenon/TenonConfigVersion.cmake
