// Images, which are OpenCL C source, and the programs that are built from them.

#include <ctype.h>

#include "internal.h"

static bool is_in_name(char c) {
    return c == '_' || isalnum((unsigned char)c);
}

// Source has no magic number, and `image_check` has no context to compile in. So the format is
// text with the word `__kernel`, which tells it from other text, such as PTX (IMAGE-02).
static tenon_status check_source(const char *text, uint64_t length, tenon_error *error) {
    const char word[] = "__kernel";
    const size_t size = sizeof word - 1;
    // A C string's terminator may be counted in.
    if (length > size && !memchr(text, '\0', length - 1)) {
        const char *end = text + length;
        for (const char *at = text; (at = memmem(at, end - at, word, size)); at += size)
            if ((at == text || !is_in_name(at[-1])) && at + size < end && !is_in_name(at[size]))
                return TENON_OK;
    }
    return tenon_fail(error, TENON_INVALID_IMAGE, "the image is not OpenCL C with a __kernel");
}

tenon_status plugin_image_check(tenon_instance *instance, uint32_t index, const void *image,
                                uint64_t length, uint32_t *rank, tenon_error *error) {
    if (!find_hardware(instance, index, error))
        return TENON_INVALID_ARGUMENT;
    *rank = 1;
    return check_source(image, length, error);
}

static tenon_status build(tenon_device *device, cl_program program, tenon_error *error) {
    const driver *cl = device->cl;
    cl_device_id id = device->hardware->id;
    // The option lets `kernel_open` see what kind each parameter is.
    cl_int result = cl->BuildProgram(program, 1, &id, "-cl-kernel-arg-info", NULL, NULL);
    if (result != CL_BUILD_PROGRAM_FAILURE)
        return driver_check(result, "build the program", error);

    size_t size = 0;
    cl->GetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(1, size + 1);
    if (log)
        cl->GetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    tenon_fail_vendor(error, TENON_INVALID_IMAGE, result, "the source does not compile: %s",
                      log ? log : "");
    free(log);
    return TENON_INVALID_IMAGE;
}

static void destroy_module(tenon_device *device, void *object) {
    tenon_module *module = object;
    if (module->program)
        device->cl->ReleaseProgram(module->program);
}

tenon_status plugin_module_load(tenon_device *device, const void *image, uint64_t length,
                                uint32_t flags, tenon_module **out, tenon_error *error) {
    TENON_TRY(no_flags(flags, error));
    TENON_TRY(check_source(image, length, error));
    tenon_module *module = calloc(1, sizeof *module);
    if (!module)
        return no_memory(error);
    device_own(device, &module->object, destroy_module);

    // Given a length, OpenCL needs no terminator, and it copies the text (IMAGE-01).
    const char *text = image;
    size_t size = strnlen(text, length);
    cl_int result;
    module->program =
        device->cl->CreateProgramWithSource(device->context, 1, &text, &size, &result);
    tenon_status status = driver_check(result, "make a program", error);
    if (status == TENON_OK)
        status = build(device, module->program, error);
    if (status == TENON_OK)
        *out = module;
    else
        device_drop(device, &module->object);
    return status;
}

tenon_status plugin_module_unload(tenon_device *device, tenon_module *module, tenon_error *error) {
    return device_drop(device, &module->object);
}

// OpenCL has no call that finds a program's variable, so TENON_CAP_GLOBALS is not set (IMAGE-04).
tenon_status plugin_global_find(tenon_device *device, tenon_module *module, const char *name,
                                uint64_t *address, uint64_t *length, tenon_error *error) {
    return tenon_fail(error, TENON_NOT_FOUND, "no global %s: the device has none", name);
}
