/* Stands in for the scaffold's plugin.c. It makes of that a plugin with two devices that are no
 * CPUs and take no host pointers, and with a format of its own: "ACME", then a shared object. */
#include "internal.h"

TENON_MANIFEST("accelerator", "0.1.0", 1.0, 1.0, TENON_FORMATS("cpu-function", "acme-code"));

static uint64_t prefix(const void *image, uint64_t length) {
    return length >= 4 && !memcmp(image, "ACME", 4) ? 4 : 0;
}

static tenon_status count(tenon_instance *instance, uint32_t *out, tenon_error *error) {
    return *out = 2, TENON_OK;
}

static tenon_status describe(tenon_instance *instance, uint32_t index, tenon_device_info *out,
                             tenon_error *error) {
    TENON_TRY(plugin_device_info(instance, 0, out, error));
    out->kind = TENON_DEVICE_OTHER, out->capabilities = TENON_CAP_GLOBALS;
    return TENON_OK;
}

static tenon_status check(tenon_instance *instance, uint32_t index, const void *image,
                          uint64_t length, uint32_t *rank, tenon_error *error) {
    uint64_t skip = prefix(image, length);
    return plugin_image_check(instance, 0, (const char *)image + skip, length - skip, rank, error);
}

static tenon_status open_device(tenon_instance *instance, uint32_t index,
                                const tenon_device_options *options, tenon_device **out,
                                tenon_error *error) {
    return plugin_device_open(instance, 0, options, out, error);
}

static tenon_status load(tenon_device *device, const void *image, uint64_t length, uint32_t flags,
                         tenon_module **out, tenon_error *error) {
    uint64_t skip = prefix(image, length);
    return plugin_module_load(device, (const char *)image + skip, length - skip, flags, out, error);
}

tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
#define FILL(slot) .slot = plugin_##slot,
    tenon_plugin table = {SLOTS(FILL)};
    table.device_count = count, table.device_info = describe, table.device_open = open_device;
    table.image_check = check, table.module_load = load;
    return tenon_answer(&tenon_manifest, &table, host, plugin);
}
