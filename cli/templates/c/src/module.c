// Modules: shared objects, loaded from a copy in memory (IMAGE-01).

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"

static void destroy_module(void *object) {
    tenon_module *module = object;
    if (module->library)
        dlclose(module->library);
    if (module->file >= 0)
        close(module->file);
    free(module);
}

static tenon_status system_failure(tenon_error *error) {
    return tenon_fail_vendor(error, TENON_FAILED, errno, "cannot copy the image: %m");
}

static tenon_status load(tenon_module *module, const char *image, uint64_t length,
                         tenon_error *error) {
    module->file = memfd_create("tenon-image", MFD_CLOEXEC);
    if (module->file < 0)
        return system_failure(error);
    for (uint64_t done = 0; done < length;) {
        ssize_t written = write(module->file, image + done, length - done);
        if (written < 0)
            return system_failure(error);
        done += (uint64_t)written;
    }
    // `dlopen` knows a library by its path, and an earlier image may still be known by this one.
    char path[64];
    for (;;) {
        snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), module->file);
        void *earlier = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
        if (!earlier)
            break;
        dlclose(earlier);
        int moved = fcntl(module->file, F_DUPFD_CLOEXEC, module->file + 1);
        if (moved < 0)
            return system_failure(error);
        close(module->file);
        module->file = moved;
    }
    module->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return module->library ? TENON_OK : tenon_fail(error, TENON_INVALID_IMAGE, "%s", dlerror());
}

tenon_status plugin_module_load(tenon_device *device, const void *image, uint64_t length,
                                uint32_t flags, tenon_module **out, tenon_error *error) {
    TENON_TRY(no_flags(flags, error));
    TENON_TRY(image_check(image, length, error));
    tenon_module *module = calloc(1, sizeof *module);
    if (!module)
        return no_memory(error);
    tenon_status status = load(module, image, length, error);
    if (status != TENON_OK) {
        destroy_module(module);
        return status;
    }
    device_own(device, &module->object, destroy_module);
    *out = module;
    return TENON_OK;
}

tenon_status plugin_module_unload(tenon_device *device, tenon_module *module, tenon_error *error) {
    return device_drop(device, &module->object);
}

// `dlsym` alone would also find the symbols of the libraries that the image needs.
void *module_symbol(const tenon_module *module, const char *name, int type, uint64_t *size) {
    void *address = dlsym(module->library, name), *owner, *ours, *entry;
    Dl_info place;
    if (!address || dlinfo(module->library, RTLD_DI_LINKMAP, &ours) != 0 ||
        !dladdr1(address, &place, &owner, RTLD_DL_LINKMAP) || owner != ours ||
        !dladdr1(address, &place, &entry, RTLD_DL_SYMENT) || !entry)
        return NULL;
    const Elf64_Sym *symbol = entry;
    *size = symbol->st_size;
    return ELF64_ST_TYPE(symbol->st_info) == type ? address : NULL;
}

// Without globals, clear TENON_CAP_GLOBALS and always fail here (IMAGE-04).
tenon_status plugin_global_find(tenon_device *device, tenon_module *module, const char *name,
                                uint64_t *address, uint64_t *length, tenon_error *error) {
    *address = (uintptr_t)module_symbol(module, name, STT_OBJECT, length);
    return *address ? TENON_OK : tenon_fail(error, TENON_NOT_FOUND, "no global is called %s", name);
}
