// An instance, which holds all of the plugin's state, and what it says about its devices.

#include <sys/sysinfo.h>
#include <unistd.h>

#include "internal.h"

// Start your driver here, and say TENON_NO_DRIVER, TENON_NO_DEVICE or TENON_BAD_DRIVER if there is
// nothing to use (INIT-01). To log, keep a copy of `services` from `tenon_read_services`.
tenon_status plugin_init(const tenon_services *services, uint32_t flags, tenon_instance **out,
                         tenon_error *error) {
    TENON_TRY(no_flags(flags, error));
    tenon_instance *instance = malloc(sizeof *instance);
    if (!instance)
        return no_memory(error);
    instance->memory_size = (uint64_t)get_phys_pages() * (uint64_t)getpagesize();
    image_host_architecture(instance->architecture);
    *out = instance;
    return TENON_OK;
}

tenon_status plugin_shutdown(tenon_instance *instance, tenon_error *error) {
    free(instance);
    return TENON_OK;
}

const void *plugin_get_extension(tenon_instance *instance, const char *name) {
    return NULL;
}

tenon_status plugin_platform_info(tenon_instance *instance, tenon_platform_info *out,
                                  tenon_error *error) {
    // Clear the flag once a vendor's driver lies beneath the plugin (INIT-11).
    tenon_platform_info info = {.flags = TENON_PLATFORM_DRIVERLESS, .driver = "none"};
    return tenon_write_platform_info(out, &info, error);
}

tenon_status plugin_device_count(tenon_instance *instance, uint32_t *count, tenon_error *error) {
    *count = 1;
    return TENON_OK;
}

tenon_status plugin_device_info(tenon_instance *instance, uint32_t index, tenon_device_info *out,
                                tenon_error *error) {
    TENON_TRY(check_index(index, error));
    tenon_device_info info = {
        .name = "Host processor",
        .kind = TENON_DEVICE_CPU,
        .capabilities = TENON_CAP_GLOBALS | TENON_CAP_LIVE_PINNED | TENON_CAP_HOST_POINTERS,
        .memory_size = instance->memory_size,
        .max_grid = {MAX_GRID, MAX_GRID, MAX_GRID},
        .max_axis_threads = {UINT64_MAX, UINT64_MAX, UINT64_MAX},
        .max_block = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_THREADS},
        .max_block_threads = MAX_BLOCK_THREADS,
        .max_shared_size = MAX_SHARED_SIZE,
        .max_args_size = MAX_ARGS_SIZE,
        .alignment = ALIGNMENT,
        .compute_units = 1,
    };
    snprintf(info.architecture, sizeof info.architecture, "%s", instance->architecture);
    return tenon_write_device_info(out, &info, error);
}

tenon_status plugin_image_check(tenon_instance *instance, uint32_t index, const void *image,
                                uint64_t length, uint32_t *rank, tenon_error *error) {
    TENON_TRY(check_index(index, error));
    *rank = 1;
    return image_check(image, length, error);
}
