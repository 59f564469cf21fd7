// Kernels and launches. OpenCL takes arguments one by one, so a kernel keeps the host's description
// and splits each packed buffer by it.

#include <inttypes.h>

#include "internal.h"

struct tenon_kernel {
    object object;
    cl_kernel code;
    size_t max_threads;
    uint64_t max_shared_size;
    uint32_t args_size, param_count;
    tenon_param params[];
};

static tenon_status misdescribed(uint32_t index, const char *how, tenon_error *error) {
    return tenon_fail(error, TENON_INVALID_ARGUMENT, "parameter %u %s", index, how);
}

// Copies the description, and checks that it is sound in itself (LAUNCH-07).
static tenon_status read_params(tenon_kernel *kernel, const tenon_kernel_desc *desc,
                                tenon_error *error) {
    if (desc->param_count > 0 &&
        (!desc->params || desc->param_stride < sizeof(tenon_param) || desc->param_stride % 4 != 0))
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the array of parameters is malformed");
    uint64_t end = 0;
    int shared = 0;
    for (uint32_t i = 0; i < desc->param_count; i++) {
        // A newer host's parameters may be longer than ours (VER-01).
        tenon_param *param = &kernel->params[i];
        memcpy(param, (const char *)desc->params + (size_t)i * desc->param_stride, sizeof *param);
        if (param->kind == TENON_PARAM_SHARED) {
            if (shared++ || param->offset != 0 || param->length != 0)
                return misdescribed(i, "is shared memory, but takes bytes or is the second", error);
            continue;
        }
        if (param->kind != TENON_PARAM_VALUE && param->kind != TENON_PARAM_POINTER)
            return tenon_fail(error, TENON_UNSUPPORTED, "unknown parameter kind %u", param->kind);
        if (param->length == 0 || (param->kind == TENON_PARAM_POINTER && param->length != 8))
            return misdescribed(i, "has an impossible length", error);
        if (param->offset < end)
            return misdescribed(i, "overlaps an earlier one", error);
        end = (uint64_t)param->offset + param->length;
        if (end > desc->args_size)
            return misdescribed(i, "lies outside the arguments", error);
    }
    kernel->args_size = desc->args_size;
    kernel->param_count = desc->param_count;
    return TENON_OK;
}

static cl_int set_argument(const driver *cl, tenon_kernel *kernel, uint32_t index,
                           const char *args, uint32_t shared_size) {
    const tenon_param *param = &kernel->params[index];
    // OpenCL refuses an empty `local` argument.
    if (param->kind == TENON_PARAM_SHARED)
        return cl->SetKernelArg(kernel->code, index, shared_size ? shared_size : 1, NULL);
    if (param->kind == TENON_PARAM_VALUE)
        return cl->SetKernelArg(kernel->code, index, param->length, args + param->offset);
    void *address;
    memcpy(&address, args + param->offset, sizeof address);
    return cl->SetKernelArgSVMPointer(kernel->code, index, address);
}

// Holds the description to what the compiler saw, so that no launch fails on it later.
static tenon_status match_params(const driver *cl, tenon_kernel *kernel, tenon_error *error) {
    static const char zeros[MAX_ARGS_SIZE];
    cl_uint count;
    TENON_TRY(driver_check(
        cl->GetKernelInfo(kernel->code, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL),
        "count the parameters", error));
    if (count != kernel->param_count)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the kernel has %u parameters, not %u",
                          count, kernel->param_count);
    for (uint32_t i = 0; i < count; i++) {
        cl_kernel_arg_address_qualifier space;
        TENON_TRY(driver_check(cl->GetKernelArgInfo(kernel->code, i,
                                                    CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                                    &space, NULL),
                               "look at a parameter", error));
        uint32_t kind = space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? TENON_PARAM_VALUE
                        : space == CL_KERNEL_ARG_ADDRESS_LOCAL ? TENON_PARAM_SHARED
                                                               : TENON_PARAM_POINTER;
        if (kind != kernel->params[i].kind)
            return misdescribed(i, "is of another kind in the image", error);
        // OpenCL does not tell a value's size, but it refuses a wrong one.
        if (set_argument(cl, kernel, i, zeros, 0) != CL_SUCCESS)
            return misdescribed(i, "has another length in the image", error);
    }
    return TENON_OK;
}

static tenon_status find_code(tenon_device *device, tenon_module *module, const char *name,
                              tenon_kernel *kernel, tenon_error *error) {
    const driver *cl = device->cl;
    cl_int result;
    kernel->code = cl->CreateKernel(module->program, name, &result);
    if (result == CL_INVALID_KERNEL_NAME)
        return tenon_fail_vendor(error, TENON_NOT_FOUND, result, "no kernel is called %s", name);
    TENON_TRY(driver_check(result, "open the kernel", error));

    // Asked before any argument is set, the local size is what the kernel declares itself.
    cl_device_id id = device->hardware->id;
    cl_ulong declared = 0, room = device->hardware->info.max_shared_size;
    result = cl->GetKernelWorkGroupInfo(kernel->code, id, CL_KERNEL_LOCAL_MEM_SIZE, sizeof declared,
                                        &declared, NULL);
    kernel->max_shared_size = declared < room ? room - declared : 0;
    if (result == CL_SUCCESS)
        result = cl->GetKernelWorkGroupInfo(kernel->code, id, CL_KERNEL_WORK_GROUP_SIZE,
                                            sizeof kernel->max_threads, &kernel->max_threads, NULL);
    TENON_TRY(driver_check(result, "read the kernel's limits", error));
    return match_params(cl, kernel, error);
}

static void destroy_kernel(tenon_device *device, void *object) {
    tenon_kernel *kernel = object;
    if (kernel->code)
        device->cl->ReleaseKernel(kernel->code);
}

tenon_status plugin_kernel_open(tenon_device *device, tenon_module *module,
                                const tenon_kernel_desc *given, tenon_kernel **out,
                                tenon_error *error) {
    tenon_kernel_desc desc;
    TENON_TRY(tenon_read_kernel_desc(&desc, given, error));
    TENON_TRY(no_flags(desc.flags, error));
    uint32_t most = device->hardware->info.max_args_size;
    // Every parameter takes a byte or more, but for the shared one.
    if (desc.args_size > most || desc.param_count > most + 1)
        return tenon_fail(error, TENON_INVALID_ARGUMENT,
                          "%u parameters in %u bytes; there is room for %u bytes", desc.param_count,
                          desc.args_size, most);

    tenon_kernel *kernel = calloc(1, sizeof *kernel + desc.param_count * sizeof(tenon_param));
    if (!kernel)
        return no_memory(error);
    device_own(device, &kernel->object, destroy_kernel);
    tenon_status status = read_params(kernel, &desc, error);
    if (status == TENON_OK)
        status = find_code(device, module, desc.name, kernel, error);
    if (status == TENON_OK)
        *out = kernel;
    else
        device_drop(device, &kernel->object);
    return status;
}

tenon_status plugin_kernel_close(tenon_device *device, tenon_kernel *kernel, tenon_error *error) {
    return device_drop(device, &kernel->object);
}

static tenon_status within(const char *what, uint64_t value, uint64_t least, uint64_t most,
                           tenon_error *error) {
    if (value >= least && value <= most)
        return TENON_OK;
    return tenon_fail(error, TENON_INVALID_LAUNCH,
                      "%" PRIu64 " %s; expected %" PRIu64 " to %" PRIu64, value, what, least, most);
}

typedef struct launch {
    tenon_device *device;
    tenon_kernel *kernel;
    tenon_launch_desc desc;
    size_t global[3], local[3];
} launch;

// Counts the threads as OpenCL does. Refuses what is past a limit, and never clamps (LAUNCH-02).
static tenon_status shape(launch *it, const tenon_device_info *limits, tenon_error *error) {
    const tenon_launch_desc *desc = &it->desc;
    const tenon_kernel *kernel = it->kernel;
    uint64_t in_block = 1, in_grid = 1;
    for (int axis = 0; axis < 3; axis++) {
        it->local[axis] = desc->block[axis];
        it->global[axis] = desc->grid[axis] * desc->block[axis];
        in_block *= desc->block[axis];
        TENON_TRY(within("blocks on an axis", desc->grid[axis], 1, limits->max_grid[axis], error));
        TENON_TRY(within("threads on a block's axis", it->local[axis], 1, limits->max_block[axis],
                         error));
        TENON_TRY(within("threads in a block", in_block, 1, kernel->max_threads, error));
        TENON_TRY(within("threads on an axis", it->global[axis], 1, limits->max_axis_threads[axis],
                         error));
        if (__builtin_mul_overflow(in_grid, it->global[axis], &in_grid))
            return tenon_fail(error, TENON_INVALID_LAUNCH, "the grid has 2^64 threads or more");
    }
    uint64_t room = kernel->max_shared_size, size = kernel->args_size;
    TENON_TRY(within("bytes of shared memory", desc->shared_size, 0, room, error));
    return within("bytes of arguments", desc->args_size, size, size, error);
}

// Arguments are state in the `cl_kernel` until queueing captures them (LAUNCH-03). The lock keeps
// other threads from setting theirs meanwhile, and from freeing what has been declared.
static cl_int enqueue_launch(const driver *cl, cl_command_queue queue, void *details,
                             cl_event *end) {
    launch *it = details;
    tenon_kernel *kernel = it->kernel;
    pthread_mutex_lock(&it->device->memory_lock);
    cl_int result = memory_declare(it->device, kernel->code);
    for (uint32_t i = 0; i < kernel->param_count && result == CL_SUCCESS; i++)
        result = set_argument(cl, kernel, i, it->desc.args, it->desc.shared_size);
    if (result == CL_SUCCESS)
        result = cl->EnqueueNDRangeKernel(queue, kernel->code, 3, NULL, it->global, it->local, 0,
                                          NULL, end);
    pthread_mutex_unlock(&it->device->memory_lock);
    return result;
}

tenon_status plugin_launch(tenon_device *device, tenon_stream *stream, tenon_kernel *kernel,
                           const tenon_launch_desc *given, tenon_error *error) {
    launch it = {.device = device, .kernel = kernel};
    TENON_TRY(tenon_read_launch_desc(&it.desc, given, error));
    TENON_TRY(no_flags(it.desc.flags, error));
    TENON_TRY(shape(&it, &device->hardware->info, error));
    return stream_submit(device, stream, enqueue_launch, &it, "launch", error);
}
