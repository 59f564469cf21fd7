// Opens the OpenCL loader, and translates its errors.

#include "driver.h"

#include <dlfcn.h>

static tenon_status find(driver *cl, const char *name, void *slot, tenon_error *error) {
    void *address = dlsym(cl->library, name);
    if (!address) {
        driver_close(cl);
        return tenon_fail(error, TENON_BAD_DRIVER, "libOpenCL.so.1 is too old: it lacks %s", name);
    }
    memcpy(slot, &address, sizeof address);
    return TENON_OK;
}

tenon_status driver_open(driver *cl, tenon_error *error) {
    // Never unmapped, since a platform's threads outlive all of its objects.
    cl->library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!cl->library)
        return tenon_fail(error, TENON_NO_DRIVER, "%s", dlerror());
#define FIND(call) TENON_TRY(find(cl, "cl" #call, &cl->call, error));
    CALLS(FIND)
    return TENON_OK;
}

void driver_close(driver *cl) {
    dlclose(cl->library);
}

static tenon_status status_of(cl_int result) {
    switch (result) {
    case CL_OUT_OF_HOST_MEMORY:
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
        return TENON_OUT_OF_MEMORY;
    case CL_INVALID_WORK_GROUP_SIZE:
    case CL_INVALID_WORK_ITEM_SIZE:
    case CL_INVALID_GLOBAL_WORK_SIZE:
        return TENON_INVALID_LAUNCH;
    default:
        return TENON_FAILED;
    }
}

tenon_status driver_check(cl_int result, const char *what, tenon_error *error) {
    if (result == CL_SUCCESS)
        return TENON_OK;
    return tenon_fail_vendor(error, status_of(result), result, "cannot %s: OpenCL error %d", what,
                             result);
}
