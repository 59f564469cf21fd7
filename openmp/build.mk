PARTS += openmp

OPENMP_DIR = $(STAGE)/lib/tenon/openmp
OPENMP_SONAME = libomptarget.so.22.1
OPENMP_OLDER = 16 17 18.1 19.1 20.1 21.1

.PHONY: openmp-archive
openmp-archive:
	$(CARGO_BUILD) --package tenon-openmp

$(OUT)/libtenon_openmp.a: openmp-archive ;

$(OUT)/$(OPENMP_SONAME): $(OUT)/libtenon_openmp.a $(OUT)/libtenon.so.1 openmp/exports.map openmp/build.mk
	$(call CLIENT_LINK,openmp/exports.map,$(OUT)/libtenon_openmp.a)

# The other names must be links: the loader would take copies for different runtimes.
stage-openmp: stage-capi stage-cpu $(OUT)/$(OPENMP_SONAME)
	install -CD $(OUT)/$(OPENMP_SONAME) $(OPENMP_DIR)/$(OPENMP_SONAME)
	for name in libomptarget.so $(OPENMP_OLDER:%=libomptarget.so.%); do \
		test -L $(OPENMP_DIR)/$$name || ln -sf $(OPENMP_SONAME) $(OPENMP_DIR)/$$name || exit; done
