// A library that offloads from its constructor and its destructor, under the loader's lock.

#include <stdlib.h>
#include <tenon/runtime.h>

TENON_EMBED(kernels, "kernels.so");
static char bump;
static uint32_t counter;
static const tenon_image images[] = {TENON_IMAGE(kernels)};
static const tenon_entry entries[] = {TENON_BARE_KERNEL_ENTRY(bump), TENON_GLOBAL_ENTRY(counter)};
TENON_PROGRAM(program, images, entries);

enum { GRID = 1 << 14 };

static tenon_status offload(uint32_t expected, tenon_error *error) {
    tenon_launch_desc desc = tenon_launch_covering(GRID, 1, NULL, 0);
    tenon_device *device;
    tenon_stream *stream;
    uint32_t count;
    uint64_t address;
    TENON_TRY(tenon_program_devices(program, &device, 1, &count, error));
    TENON_TRY(tenon_entry_launch(device, NULL, &bump, &desc, error));
    TENON_TRY(tenon_entry_global(device, &counter, &address, error));
    TENON_TRY(tenon_stream_acquire(device, 0, &stream, error));
    TENON_TRY(tenon_entry_launch(device, stream, &bump, &desc, error));
    TENON_TRY(tenon_copy_to_host(device, stream, &counter, address, sizeof counter, error));
    TENON_TRY(tenon_stream_sync(stream, error));
    TENON_TRY(tenon_stream_release(stream, error));
    return counter == expected ? TENON_OK : tenon_fail(error, TENON_FAILED, "got %u", counter);
}

static void must(tenon_status status, const tenon_error *error) {
    if (status != TENON_OK)
        fprintf(stderr, "library: %s\n", error->message), abort();
}

__attribute__((constructor)) static void start(void) {
    TENON_DECLARE_ERROR(error);
    must(TENON_INIT(&error), &error);
    must(offload(2 * GRID, &error), &error);
}

__attribute__((destructor)) static void stop(void) {
    TENON_DECLARE_ERROR(error);
    must(offload(4 * GRID, &error), &error);
    must(tenon_shutdown(&error), &error);
}
