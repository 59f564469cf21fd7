// An instance: every device of every OpenCL platform that has shared virtual memory (SVM). Only SVM
// gives the flat addresses that Tenon needs.

#include "internal.h"

#define MAX_LISTED 64

// PoCL 3.1 starts its devices in the first call that lists them, and shows them half made to a
// second thread that asks meanwhile. The driver is one for the process, so this lock is too.
static pthread_mutex_t discovery = PTHREAD_MUTEX_INITIALIZER;

static uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

// Gives 0 for what the device does not know, as one from before OpenCL 2.0 does not know SVM. The
// ABI is little-endian, so a narrower answer reads correctly.
static uint64_t number(const driver *cl, cl_device_id id, cl_device_info what) {
    uint64_t value = 0;
    return cl->GetDeviceInfo(id, what, sizeof value, &value, NULL) == CL_SUCCESS ? value : 0;
}

static hardware describe(const driver *cl, cl_device_id id) {
    const uint64_t live = CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS;
    uint64_t svm = number(cl, id, CL_DEVICE_SVM_CAPABILITIES);
    uint64_t type = number(cl, id, CL_DEVICE_TYPE);
    tenon_device_info info = {
        .architecture = "opencl-c",
        .kind = type & CL_DEVICE_TYPE_GPU   ? TENON_DEVICE_GPU
                : type & CL_DEVICE_TYPE_CPU ? TENON_DEVICE_CPU
                                            : TENON_DEVICE_OTHER,
        .capabilities = (svm & live) == live ? TENON_CAP_LIVE_PINNED : 0,
        .memory_size = number(cl, id, CL_DEVICE_GLOBAL_MEM_SIZE),
        // OpenCL states no limit for a grid. These are the ones that drivers commonly have.
        .max_grid = {INT32_MAX, UINT16_MAX, UINT16_MAX},
        .max_axis_threads = {UINT32_MAX, UINT32_MAX, UINT32_MAX},
        .max_block_threads = number(cl, id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
        .max_shared_size = lesser(number(cl, id, CL_DEVICE_LOCAL_MEM_SIZE), UINT32_MAX),
        .max_args_size = lesser(number(cl, id, CL_DEVICE_MAX_PARAMETER_SIZE), MAX_ARGS_SIZE),
        .alignment = ALIGNMENT,
        .compute_units = number(cl, id, CL_DEVICE_MAX_COMPUTE_UNITS),
    };
    size_t block[MAX_LISTED] = {0};
    cl->GetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof block, block, NULL);
    for (int axis = 0; axis < 3; axis++)
        info.max_block[axis] = lesser(block[axis], info.max_block_threads);
    if (cl->GetDeviceInfo(id, CL_DEVICE_NAME, sizeof info.name, info.name, NULL) != CL_SUCCESS)
        strcpy(info.name, "OpenCL device");
    return (hardware){id, number(cl, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                      svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER, info};
}

static tenon_status add_platform(tenon_instance *instance, cl_platform_id platform,
                                 tenon_error *error) {
    const driver *cl = &instance->cl;
    cl_device_id ids[MAX_LISTED];
    cl_uint count;
    // A platform that is empty or broken must not hide the others.
    if (cl->GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_LISTED, ids, &count) != CL_SUCCESS)
        return TENON_OK;
    for (cl_uint i = 0; i < lesser(count, MAX_LISTED); i++) {
        if (!number(cl, ids[i], CL_DEVICE_SVM_CAPABILITIES))
            continue;
        hardware *devices =
            reallocarray(instance->devices, instance->device_count + 1, sizeof *devices);
        if (!devices)
            return no_memory(error);
        instance->devices = devices;
        devices[instance->device_count++] = describe(cl, ids[i]);
        // There is room for one driver's name, so it is that of device 0.
        if (instance->device_count == 1)
            cl->GetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof instance->info.driver,
                                instance->info.driver, NULL);
    }
    return TENON_OK;
}

static tenon_status find_devices(tenon_instance *instance, tenon_error *error) {
    cl_platform_id platforms[MAX_LISTED];
    cl_uint count = 0;
    cl_int result = instance->cl.GetPlatformIDs(MAX_LISTED, platforms, &count);
    // The loader is often installed with no driver behind it.
    if (result == CL_PLATFORM_NOT_FOUND_KHR || (result == CL_SUCCESS && count == 0))
        return tenon_fail_vendor(error, TENON_NO_DRIVER, result, "no OpenCL platform is installed");
    if (result != CL_SUCCESS)
        return tenon_fail_vendor(error, TENON_BAD_DRIVER, result,
                                 "cannot list the platforms: OpenCL error %d", result);
    for (cl_uint i = 0; i < lesser(count, MAX_LISTED); i++)
        TENON_TRY(add_platform(instance, platforms[i], error));
    if (instance->device_count == 0)
        return tenon_fail(error, TENON_NO_DEVICE, "no OpenCL device has shared virtual memory");
    return TENON_OK;
}

tenon_status plugin_init(const tenon_services *services, uint32_t flags, tenon_instance **out,
                         tenon_error *error) {
    TENON_TRY(no_flags(flags, error));
    driver cl;
    TENON_TRY(driver_open(&cl, error));
    tenon_instance *instance = malloc(sizeof *instance);
    if (!instance) {
        driver_close(&cl);
        return no_memory(error);
    }
    *instance = (tenon_instance){.cl = cl, .info.driver = "OpenCL"};
    pthread_mutex_lock(&discovery);
    tenon_status status = find_devices(instance, error);
    pthread_mutex_unlock(&discovery);
    if (status == TENON_OK)
        *out = instance;
    else
        plugin_shutdown(instance, NULL);
    return status;
}

tenon_status plugin_shutdown(tenon_instance *instance, tenon_error *error) {
    driver_close(&instance->cl);
    free(instance->devices);
    free(instance);
    return TENON_OK;
}

static bool all_have_fine_grain(const tenon_instance *instance) {
    for (uint32_t i = 0; i < instance->device_count; i++)
        if (!instance->devices[i].has_fine_grain)
            return false;
    return true;
}

// A plugin for ABI 1.0 may offer any standard extension, if every device can do it (EXT-01).
const void *plugin_get_extension(tenon_instance *instance, const char *name) {
    if (strcmp(name, TENON_NATIVE_HANDLES) == 0)
        return &native_handles;
    if (strcmp(name, TENON_MANAGED_MEMORY) == 0 && all_have_fine_grain(instance))
        return &managed_memory;
    return NULL;
}

tenon_status plugin_platform_info(tenon_instance *instance, tenon_platform_info *out,
                                  tenon_error *error) {
    return tenon_write_platform_info(out, &instance->info, error);
}

tenon_status plugin_device_count(tenon_instance *instance, uint32_t *count, tenon_error *error) {
    *count = instance->device_count;
    return TENON_OK;
}

const hardware *find_hardware(tenon_instance *instance, uint32_t index, tenon_error *error) {
    if (index < instance->device_count)
        return &instance->devices[index];
    tenon_fail(error, TENON_INVALID_ARGUMENT, "no device %u: there are %u", index,
               instance->device_count);
    return NULL;
}

tenon_status plugin_device_info(tenon_instance *instance, uint32_t index, tenon_device_info *out,
                                tenon_error *error) {
    const hardware *found = find_hardware(instance, index, error);
    return found ? tenon_write_device_info(out, &found->info, error) : TENON_INVALID_ARGUMENT;
}
