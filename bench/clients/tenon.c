/* tenon CASE PLUGIN IMAGE: through Tenon's C API. */

#include "measure.h"
#include <stddef.h>
#include <tenon/runtime.h>

static char message[512];
static tenon_error error = {sizeof error, sizeof message, message, 0};

#define OK(call) REQUIRE((call) == TENON_OK || (fprintf(stderr, "%s\n", message), 0))

static tenon_device *first_device(const char *plugin) {
    tenon_device *device;
    uint32_t count;
    OK(tenon_init(1, 0, &error));
    OK(tenon_devices(plugin, &device, 1, &count, &error));
    OK(tenon_device_open(device, NULL, &error));
    return device;
}

static uint64_t filled(tenon_device *device, uint64_t size) {
    uint64_t address;
    OK(tenon_memory_alloc(device, TENON_MEMORY_DEVICE, size, 0, &address, &error));
    OK(tenon_fill(device, NULL, address, 0x3c, size, &error));
    return address;
}

/* The time to gate one plugin of all those on the search path. */
static double gate(void) {
    tenon_plugin_info info = {.size = sizeof info};
    uint32_t count;
    double ns;
    TIME(ns, OK(tenon_init(1, 0, &error)); OK(tenon_shutdown(&error)));
    OK(tenon_init(1, 0, &error));
    OK(tenon_plugin_count(&count, &error));
    REQUIRE(count >= 100);
    for (uint32_t index = 0; index < count; index++) {
        OK(tenon_plugin_describe(index, &info, &error));
        REQUIRE(info.reason == NULL);
    }
    return ns / count;
}

static double saxpy(tenon_device *device, tenon_module *module, const char *name) {
    struct args {
        uint64_t x, y, n;
        float a;
    } args = {filled(device, 4 * SAXPY_COUNT), filled(device, 4 * SAXPY_COUNT), SAXPY_COUNT, 2};
    const tenon_param params[] = {{TENON_PARAM_POINTER, offsetof(struct args, x), 8},
                                  {TENON_PARAM_POINTER, offsetof(struct args, y), 8},
                                  {TENON_PARAM_VALUE, offsetof(struct args, n), 8},
                                  {TENON_PARAM_VALUE, offsetof(struct args, a), 4}};
    tenon_kernel_desc desc = {sizeof desc, 0, name, params, 4, sizeof *params, sizeof args, 0};
    tenon_launch_desc launch = {
        sizeof launch, 0, {SAXPY_COUNT / 1024, 1, 1}, {1024, 1, 1}, 0, &args, sizeof args, 0};
    tenon_kernel *kernel;
    float x, *y = malloc(4 * SAXPY_COUNT);
    double ns;
    OK(tenon_kernel_open(module, &desc, &kernel, &error));
    TIME(ns, OK(tenon_launch(kernel, NULL, &launch, &error)));
    OK(tenon_copy_to_host(device, NULL, &x, args.x, 4, &error));
    OK(tenon_copy_to_host(device, NULL, y, args.y, 4 * SAXPY_COUNT, &error));
    for (long i = 0; i < SAXPY_COUNT; i++) REQUIRE(y[i] > x && y[i] == y[0]);
    return ns;
}

int main(int argc, char **argv) {
    if (IS("gate")) return report(gate());

    double ns = now_ns();
    tenon_device *device = first_device(argv[2]);
    if (IS("init")) return report(now_ns() - ns);

    tenon_stream *stream;
    if (IS("lease")) {
        TIME(ns, OK(tenon_stream_acquire(device, 0, &stream, &error));
             OK(tenon_stream_release(stream, &error)));
        return report(ns);
    }
    if (IS("copy")) {
        uint64_t to = filled(device, COPY_SIZE);
        void *from = aligned_alloc(64, COPY_SIZE);
        REQUIRE(from && memset(from, 0x5a, COPY_SIZE));
        TIME(ns, OK(tenon_copy_to_device(device, NULL, to, from, COPY_SIZE, &error)));
        unsigned char last;
        OK(tenon_copy_to_host(device, NULL, &last, to + COPY_SIZE - 1, 1, &error));
        REQUIRE(last == 0x5a);
        return report(ns);
    }

    size_t length;
    void *image = read_file(argv[3], &length);
    tenon_module *module;
    OK(tenon_module_load(device, image, length, 0, &module, &error));
    if (IS("saxpy") || IS("guarded")) return report(saxpy(device, module, argv[1]));

    REQUIRE(IS("launch") || IS("idle"));
    tenon_kernel_desc desc = {.size = sizeof desc, .name = "empty"};
    tenon_launch_desc launch = {.size = sizeof launch, .grid = {1, 1, 1}, .block = {1, 1, 1}};
    tenon_kernel *kernel;
    OK(tenon_kernel_open(module, &desc, &kernel, &error));
    OK(tenon_stream_acquire(device, 0, &stream, &error));
    TIME(ns, OK(tenon_launch(kernel, stream, &launch, &error));
         OK(tenon_stream_sync(stream, &error)));
    return report(IS("idle") ? idle_ns() : ns);
}
