PLUGIN = libtenon_opencl.so

PKG_CONFIG ?= pkg-config
TENON_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags tenon)
PLUGINDIR ?= $(subst \ , ,$(shell $(PKG_CONFIG) --variable=plugindir tenon))
TENON ?= tenon
# More options for `tenon conform`, such as --device 1.
CONFORM_FLAGS ?=

CFLAGS ?= -O2 -g -Wall -Wextra -Wno-unused-parameter
REQUIRED = -std=gnu11 -D_GNU_SOURCE -fPIC -fvisibility=hidden -pthread $(TENON_CFLAGS)
OBJECTS = $(patsubst src/%.c,build/%.o,$(wildcard src/*.c))
KERNELS = build/kit/main.cl build/kit/second.cl

# There is no -lOpenCL: driver.c opens it, so that the plugin loads where it is missing (LOAD-02).
$(PLUGIN): $(OBJECTS)
	$(CC) -shared -pthread -Wl,-z,defs $(CFLAGS) $(LDFLAGS) -o $@ $^ -ldl $(LDLIBS)

build/%.o: src/%.c
	@mkdir -p build
	$(CC) $(REQUIRED) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# The kit's kernels as OpenCL C. They are written afresh, since they belong to the kit that runs.
kernels:
	rm -rf build/kit
	$(TENON) kernels build/kit
	cd build/kit && cat tenon/kernel.h main.c > main.cl && cat tenon/kernel.h second.c > second.cl

# Package builders run `check` by themselves, and have no device, so it only asks the gate.
check: $(PLUGIN)
	$(TENON) check ./$(PLUGIN)

conform: $(PLUGIN) kernels
	$(TENON) conform ./$(PLUGIN) $(KERNELS:%=--kernels %) $(CONFORM_FLAGS)

# PLUGINDIR may lead through `..`, and `install -D` would make each folder on the way.
install: $(PLUGIN)
	$(if $(PLUGINDIR),,$(error pkg-config does not know Tenon; set PLUGINDIR))
	install -D -m 644 $(PLUGIN) "$$(realpath -m "$(DESTDIR)$(PLUGINDIR)")/$(PLUGIN)"

clean:
	rm -rf build $(PLUGIN)

.PHONY: kernels check conform install clean
-include $(OBJECTS:.o=.d)
