// The plugin of 1.1, raised to 1.2, with every standard extension. This file takes the place of
// ../1.0/plugin/plugin.c.

#include <dlfcn.h>
#include <inttypes.h>

#include "../1.0/plugin/internal.h"
#include "vendor.h"

TENON_MANIFEST("frozen", "0.3.0", 1.2, 1.0, TENON_FORMATS("cpu-grid"));

// The slots of 1.1, without that file's manifest and entry point.
#undef TENON_MANIFEST
#define TENON_MANIFEST(...) struct unused
#define tenon_plugin_register register_1_1
#include "../1.1/plugin.c"
#undef tenon_plugin_register

// ---- Instances and devices ----------------------------------------------------------------------

typedef struct {
    tenon_instance base;
    tenon_services services;
    _Atomic uint64_t stack_size;
} instance_1_2;

static instance_1_2 *instance_of(tenon_device *device) {
    return (instance_1_2 *)device->instance;
}

static tenon_status init(const tenon_services *given, uint32_t flags, tenon_instance **out,
                         tenon_error *error) {
    tenon_services services;
    tenon_instance *base;
    TENON_TRY(tenon_read_services(&services, given, error));
    TENON_TRY(plugin_init(given, flags, &base, error));
    instance_1_2 *instance = realloc(base, sizeof *instance);
    if (!instance) {
        free(base);
        return no_memory(error);
    }
    instance->services = services;
    instance->stack_size = 1024;
    *out = &instance->base;
    return TENON_OK;
}

static tenon_status device_info(tenon_instance *instance, uint32_t index, tenon_device_info *out,
                                tenon_error *error) {
    tenon_device_info info = {.size = sizeof info};
    TENON_TRY(plugin_device_info(instance, index, &info, error));
    info.capabilities |= TENON_CAP_FOREIGN_RANGES;
    info.max_allocation_size = info.memory_size;
    info.warp_size = 1;
    info.max_resident_threads = 1;
    strcpy(info.vendor, "Frozen");
    return tenon_write_device_info(out, &info, error);
}

static tenon_status reset_stream(tenon_device *device, tenon_stream *stream, tenon_error *error) {
    return TENON_OK;
}

static tenon_status device_open(tenon_instance *instance, uint32_t index,
                                const tenon_device_options *options, tenon_device **out,
                                tenon_error *error) {
    TENON_TRY(plugin_device_open(instance, index, options, out, error));
    tenon_stream_pool_set_reset(&(*out)->pool, reset_stream);
    return TENON_OK;
}

// ---- Arguments as one block ---------------------------------------------------------------------

typedef struct {
    object object;
    tenon_kernel *base;
    int packed;
    uint32_t args_size;
} kernel_1_2;

// Describes a kernel's parameters as its image does.
static tenon_status describe_params(tenon_module *module, tenon_kernel_desc *desc,
                                    tenon_param params[static 16], tenon_error *error) {
    if (desc->param_count != 0 || desc->args_size != 0)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "packed arguments have no description");
    char *symbol;
    if (asprintf(&symbol, "tenon_grid1_%s", desc->name) < 0)
        return no_memory(error);
    const struct {
        void (*run)(void);
        const uint32_t *params;
    } *code = dlsym(module->library, symbol);
    free(symbol);
    if (!code)
        return tenon_fail(error, TENON_NOT_FOUND, "no kernel is called %s", desc->name);
    for (const uint32_t *told = code->params; told[1] != 0; told += 2) {
        if (desc->param_count == 16)
            return tenon_fail(error, TENON_UNSUPPORTED, "%s has too many parameters", desc->name);
        params[desc->param_count++] = (tenon_param){TENON_PARAM_VALUE, told[0], told[1]};
        desc->args_size = told[0] + told[1];
    }
    desc->flags &= ~(uint32_t)TENON_KERNEL_PACKED_ARGS;
    desc->params = params;
    desc->param_stride = sizeof *params;
    return TENON_OK;
}

static tenon_status kernel_open(tenon_device *device, tenon_module *module,
                                const tenon_kernel_desc *given, tenon_kernel **out,
                                tenon_error *error) {
    tenon_kernel_desc desc;
    tenon_param params[16];
    tenon_kernel *base;
    TENON_TRY(tenon_read_kernel_desc(&desc, given, error));
    const int packed = desc.flags == TENON_KERNEL_PACKED_ARGS;
    if (packed)
        TENON_TRY(describe_params(module, &desc, params, error));
    TENON_TRY(plugin_kernel_open(device, module, &desc, &base, error));
    kernel_1_2 *kernel = malloc(sizeof *kernel);
    if (!kernel) {
        plugin_kernel_close(device, base, NULL);
        return no_memory(error);
    }
    *kernel = (kernel_1_2){.base = base, .packed = packed, .args_size = desc.args_size};
    device_own(device, &kernel->object, free);
    *out = (tenon_kernel *)kernel;
    return TENON_OK;
}

static tenon_status kernel_close(tenon_device *device, tenon_kernel *handle, tenon_error *error) {
    kernel_1_2 *kernel = (kernel_1_2 *)handle;
    plugin_kernel_close(device, kernel->base, error);
    return device_drop(device, &kernel->object);
}

static tenon_status launch(tenon_device *device, tenon_stream *stream, tenon_kernel *handle,
                           const tenon_launch_desc *given, tenon_error *error) {
    const kernel_1_2 *kernel = (kernel_1_2 *)handle;
    tenon_launch_desc desc;
    TENON_TRY(tenon_read_launch_desc(&desc, given, error));
    if (kernel->packed && desc.args_size > kernel->args_size && desc.args_size <= MAX_ARGS_SIZE)
        desc.args_size = kernel->args_size;
    return plugin_launch(device, stream, kernel->base, &desc, error);
}

// ---- The standard extensions. All memory is the host's, and all work finishes inside its call. ---

static char *bytes(uint64_t address) {
    return (char *)(uintptr_t)address;
}

static tenon_status host_register(tenon_device *device, void *start, uint64_t length,
                                  uint32_t flags, tenon_error *error) {
    return no_flags(flags, error);
}

static tenon_status host_unregister(tenon_device *device, void *start, tenon_error *error) {
    return TENON_OK;
}

static tenon_status device_address(tenon_device *device, const void *host, uint64_t *address,
                                   tenon_error *error) {
    *address = (uintptr_t)host;
    return TENON_OK;
}

static tenon_status copy_peer(tenon_device *device, tenon_stream *stream, tenon_device *to_device,
                              uint64_t to, tenon_device *from_device, uint64_t from,
                              uint64_t length, tenon_error *error) {
    return plugin_copy_on_device(device, stream, to, from, length, error);
}

static tenon_status callback_enqueue(tenon_device *device, tenon_stream *stream,
                                     tenon_host_fn function, void *data, tenon_error *error) {
    function(data);
    return TENON_OK;
}

static tenon_status managed_alloc(tenon_device *device, uint64_t length, uint32_t flags,
                                  uint64_t *address, tenon_error *error) {
    return plugin_memory_alloc(device, TENON_MEMORY_DEVICE, length, flags, address, error);
}

static tenon_status managed_free(tenon_device *device, uint64_t address, tenon_error *error) {
    return plugin_memory_free(device, TENON_MEMORY_DEVICE, address, error);
}

static tenon_status copy_strided(tenon_device *device, tenon_stream *stream,
                                 const tenon_strided_desc *given, tenon_error *error) {
    tenon_strided_desc desc;
    TENON_TRY(tenon_read_strided_desc(&desc, given, error));
    TENON_TRY(no_flags(desc.flags, error));
    if (desc.direction != TENON_COPY_TO_DEVICE && desc.direction != TENON_COPY_TO_HOST &&
        desc.direction != TENON_COPY_ON_DEVICE)
        return tenon_fail(error, TENON_UNSUPPORTED, "unknown direction %u", desc.direction);
    if (desc.extent[0] == 0 || desc.extent[1] == 0)
        return TENON_OK;
    for (uint64_t z = 0; z < desc.extent[2]; z++)
        for (uint64_t y = 0; y < desc.extent[1]; y++)
            memcpy(bytes(desc.to + y * desc.to_pitch[0] + z * desc.to_pitch[1]),
                   bytes(desc.from + y * desc.from_pitch[0] + z * desc.from_pitch[1]),
                   desc.extent[0]);
    return TENON_OK;
}

static tenon_status fill_pattern(tenon_device *device, tenon_stream *stream, uint64_t to,
                                 const void *pattern, uint64_t pattern_length, uint64_t length,
                                 tenon_error *error) {
    if (length == 0)
        return TENON_OK;
    memcpy(bytes(to), pattern, pattern_length);
    for (uint64_t done = pattern_length; done < length; done *= 2)
        memcpy(bytes(to + done), bytes(to), done < length - done ? done : length - done);
    return TENON_OK;
}

static tenon_status check_limit(uint32_t limit, tenon_error *error) {
    if (limit != TENON_LIMIT_STACK_SIZE)
        return tenon_fail(error, TENON_UNSUPPORTED, "the device has no limit %u", limit);
    return TENON_OK;
}

static tenon_status limit_get(tenon_device *device, uint32_t limit, uint64_t *value,
                              tenon_error *error) {
    TENON_TRY(check_limit(limit, error));
    *value = instance_of(device)->stack_size;
    return TENON_OK;
}

// Kernels run on their caller's stack, which has this much to spare.
static tenon_status limit_set(tenon_device *device, uint32_t limit, uint64_t value,
                              tenon_error *error) {
    TENON_TRY(check_limit(limit, error));
    if (value > 16384)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "%" PRIu64 " bytes of stack", value);
    instance_of(device)->stack_size = value;
    return TENON_OK;
}

// ---- An extension of its own, which uses the host's ----------------------------------------------

static tenon_status host_ranges(tenon_device *device, tenon_foreign_ranges *ranges,
                                tenon_error *error) {
    const tenon_services *host = &instance_of(device)->services;
    const void *table =
        host->get_extension ? host->get_extension(host->context, TENON_FOREIGN_RANGES) : NULL;
    if (!table)
        return tenon_fail(error, TENON_UNSUPPORTED, "the host lacks " TENON_FOREIGN_RANGES);
    return tenon_read_foreign_ranges(ranges, table, error);
}

static tenon_status adopt(tenon_device *device, uint64_t address, uint64_t length,
                          tenon_error *error) {
    tenon_foreign_ranges ranges;
    TENON_TRY(host_ranges(device, &ranges, error));
    return ranges.range_add(instance_of(device)->services.context, device, address, length, error);
}

static tenon_status withdraw(tenon_device *device, uint64_t address, tenon_error *error) {
    tenon_foreign_ranges ranges;
    TENON_TRY(host_ranges(device, &ranges, error));
    return ranges.range_remove(instance_of(device)->services.context, device, address, error);
}

// ---- The handshake ------------------------------------------------------------------------------

#define OFFER(wanted, type, ...)                                                                   \
    if (!strcmp(name, wanted)) {                                                                   \
        static const type table = {sizeof table, 0, __VA_ARGS__};                                  \
        return &table;                                                                             \
    }

static const void *get_extension(tenon_instance *instance, const char *name) {
    OFFER(TENON_HOST_MEMORY, tenon_host_memory, host_register, host_unregister, device_address)
    OFFER(TENON_PEER_COPY, tenon_peer_copy, copy_peer)
    OFFER(TENON_HOST_CALLBACK, tenon_host_callback, callback_enqueue)
    OFFER(TENON_MANAGED_MEMORY, tenon_managed_memory, managed_alloc, managed_free)
    OFFER(TENON_STRIDED_COPY, tenon_strided_copy, copy_strided)
    OFFER(TENON_PATTERN_FILL, tenon_pattern_fill, fill_pattern)
    OFFER(TENON_DEVICE_LIMITS, tenon_device_limits, limit_get, limit_set)
    OFFER(FROZEN_RANGES, frozen_ranges, adopt, withdraw)
    return NULL;
}

tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
    tenon_plugin table = {TENON_SLOTS_1_0(FILL)};
    table.init = init;
    table.get_extension = get_extension;
    table.device_info = device_info;
    table.device_open = device_open;
    // An older host gets the calls of its version, which refuse the newer flags (VER-08).
    if (host && host->abi_minor >= 1) {
        table.event_create = event_create;
        table.event_record = event_record;
        table.event_elapsed = event_elapsed;
        table.memory_info = memory_info;
        table.kernel_info = kernel_info;
    }
    if (host && host->abi_minor >= 2) {
        table.kernel_open = kernel_open;
        table.kernel_close = kernel_close;
        table.launch = launch;
    }
    return tenon_answer(&tenon_manifest, &table, host, plugin);
}
