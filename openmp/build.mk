PARTS += openmp

OPENMP_DIR = $(STAGE)/lib/tenon/openmp
OPENMP_SONAME = libomptarget.so.22.1

# The run path leads to libtenon.so.1, so that LD_LIBRARY_PATH need name only this library's folder.
OPENMP_LINK = $(CC) $(LDFLAGS) -shared -Wl,-soname,$(OPENMP_SONAME) \
	-Wl,--version-script=openmp/exports.map,--enable-new-dtags,-rpath,'$$ORIGIN/../..' \
	-Wl,--gc-sections,--as-needed,-z,nodelete,-z,defs,-z,relro,-z,now,-z,noexecstack,--build-id \
	-Wl,--whole-archive $(OUT)/libtenon_openmp.a -Wl,--no-whole-archive $(OUT)/libtenon.so.1 \
	-lpthread -ldl -lm -o

.PHONY: openmp-archive
openmp-archive:
	$(CARGO_BUILD) --package tenon-openmp

$(OUT)/libtenon_openmp.a: openmp-archive ;

$(OUT)/$(OPENMP_SONAME): $(OUT)/libtenon_openmp.a $(OUT)/libtenon.so.1 openmp/exports.map openmp/build.mk
	$(OPENMP_LINK) $@.$$$$ && mv $@.$$$$ $@

# The other names must be links: the loader would take copies for different runtimes.
stage-openmp: stage-capi stage-cpu $(OUT)/$(OPENMP_SONAME)
	install -CD $(OUT)/$(OPENMP_SONAME) $(OPENMP_DIR)/$(OPENMP_SONAME)
	for name in libomptarget.so libomptarget.so.16 libomptarget.so.19.1; do \
		test -L $(OPENMP_DIR)/$$name || ln -sf $(OPENMP_SONAME) $(OPENMP_DIR)/$$name || exit; done
