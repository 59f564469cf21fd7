// What ABI 1.2 added to the core, as a layer over the slots of 1.1.

#include "broken.h"

static tenon_status device_info(tenon_instance *instance, uint32_t index, tenon_device_info *info,
                                tenon_error *error) {
    TENON_TRY(slot_device_info(instance, index, info, error));
    if (MINIMAL || info->size < sizeof *info)
        return TENON_OK;
    info->max_allocation_size = info->memory_size;
    info->warp_size = 32;
    info->max_resident_threads = FAULT("info.consistent", "counts-resident-warps") ? 16 : 512;
    strcpy(info->vendor, "Test vendor");
    if (FAULT("info.consistent", "leaves-its-vendor-unterminated"))
        memset(info->vendor, 'x', sizeof info->vendor);
    return TENON_OK;
}

// The handle of a kernel with packed arguments has their size, plus 1, in its unused top bits.
enum { ADDRESS_BITS = 48 };

static uint32_t size_plus_1(const tenon_kernel *kernel) {
    return (uintptr_t)kernel >> ADDRESS_BITS;
}

static tenon_kernel *plain(tenon_kernel *kernel) {
    return (tenon_kernel *)((uintptr_t)kernel & ((1ull << ADDRESS_BITS) - 1));
}

static tenon_status kernel_open(tenon_device *device, tenon_module *module,
                                const tenon_kernel_desc *given, tenon_kernel **opened,
                                tenon_error *error) {
    bool knows_packing = device->instance->services.abi_minor >= 2 ||
                         FAULT("ver.packed-arguments-flag", "packs-arguments-for-any-host");
    if (!knows_packing || MINIMAL || given->flags != TENON_KERNEL_PACKED_ARGS)
        return slot_kernel_open(device, module, given, opened, error);

    tenon_kernel_desc desc;
    tenon_param params[16];
    TENON_TRY(tenon_read_kernel_desc(&desc, given, error));
    if (desc.param_count || desc.args_size)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "packed arguments have no description");
    const tenon_cpu_kernel *code = find_kernel(module, desc.name);
    if (!code)
        return tenon_fail(error, TENON_NOT_FOUND, "no kernel is called %s", desc.name);
    for (const uint32_t *told = code->params; told[1] && desc.param_count < 16; told += 2) {
        params[desc.param_count++] = (tenon_param){TENON_PARAM_VALUE, told[0], told[1]};
        desc.args_size = told[0] + told[1];
    }
    desc.flags = 0;
    desc.params = params;
    desc.param_stride = sizeof *params;
    TENON_TRY(slot_kernel_open(device, module, &desc, opened, error));
    *opened = (tenon_kernel *)((uintptr_t)*opened | (desc.args_size + 1ull) << ADDRESS_BITS);
    return TENON_OK;
}

static tenon_status kernel_close(tenon_device *device, tenon_kernel *kernel, tenon_error *error) {
    return slot_kernel_close(device, plain(kernel), error);
}

static tenon_status kernel_info(tenon_device *device, tenon_kernel *kernel, uint32_t shared_size,
                                tenon_kernel_info *info, tenon_error *error) {
    TENON_TRY(slot_kernel_info(device, plain(kernel), shared_size, info, error));
    if (FAULT("kernel.required-block", "requires-the-block-that-it-suggests")) {
        info->required_block[0] = info->suggested_block_threads;
        info->required_block[1] = info->required_block[2] = 1;
    }
    return TENON_OK;
}

static tenon_status launch(tenon_device *device, tenon_stream *stream, tenon_kernel *kernel,
                           const tenon_launch_desc *given, tenon_error *error) {
    if (!size_plus_1(kernel))
        return slot_launch(device, stream, kernel, given, error);
    tenon_launch_desc desc;
    tenon_device_info limits;
    TENON_TRY(tenon_read_launch_desc(&desc, given, error));
    describe(&limits);
    uint32_t size = size_plus_1(kernel) - 1;
    bool fits = desc.args_size <= limits.max_args_size &&
                (desc.args_size >= size ||
                 (desc.args_size && FAULT("kernel.packed-arguments", "reads-past-a-short-block")));
    if (fits && !FAULT("kernel.packed-arguments", "refuses-a-blocks-padding"))
        desc.args_size = size;
    return slot_launch(device, stream, plain(kernel), &desc, error);
}

void add_abi_1_2(tenon_plugin *table) {
    table->device_info = device_info;
    table->kernel_open = kernel_open;
    table->kernel_close = kernel_close;
    table->kernel_info = kernel_info;
    table->launch = launch;
}
