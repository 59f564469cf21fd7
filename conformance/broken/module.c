// Images and modules.

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "broken.h"

struct tenon_module {
    object head;
    void *library;
    int file;
    const void *image;
    uint64_t length;
};

static const char *machine_name(uint16_t machine) {
    return machine == EM_X86_64 ? "x86_64" : machine == EM_AARCH64 ? "aarch64" : NULL;
}

static tenon_status check(const char *image, uint64_t length, tenon_error *error) {
    tenon_device_info info;
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (FAULT("image.pointer-and-length", "needs-an-aligned-image") && (uintptr_t)image % 8)
        return tenon_fail(error, TENON_INVALID_IMAGE, "the ELF header is misaligned");
    if (FAULT("image.foreign-bytes", "passes-on-the-drivers-status") && length < sizeof header)
        return tenon_fail(error, TENON_FAILED, "the driver gave error 200");
    if (length < sizeof header || memcmp(image, ELFMAG, SELFMAG) != 0)
        return tenon_fail(error, TENON_INVALID_IMAGE, "the image is not an ELF file");
    memcpy(&header, image, sizeof header);
    const char *machine = machine_name(header.e_machine);
    if (!machine)
        return tenon_fail(error, TENON_INVALID_IMAGE, "the image is not for a CPU");

    for (uint64_t i = 0; i < header.e_phnum; i++) {
        uint64_t at = header.e_phoff + i * sizeof segment;
        if (FAULT("image.truncated", "trusts-the-images-extents"))
            break;
        if (at > length || length - at < sizeof segment)
            return tenon_fail(error, TENON_INVALID_IMAGE, "the image ends within its headers");
        memcpy(&segment, image + at, sizeof segment);
        if (segment.p_offset > length || length - segment.p_offset < segment.p_filesz)
            return tenon_fail(error, TENON_INVALID_IMAGE, "the image ends within a segment");
    }
    describe(&info);
    if (strcmp(machine, info.architecture) == 0)
        return TENON_OK;
    if (FAULT("init.modules-stay-flat", "leaks-for-another-architecture"))
        leak();
    if (FAULT("image.wrong-architecture", "names-neither-architecture"))
        return tenon_fail(error, TENON_WRONG_ARCHITECTURE, "no binary for this device");
    return tenon_fail(error, TENON_WRONG_ARCHITECTURE, "the image is for %s, and the device is %s",
                      machine, info.architecture);
}

tenon_status slot_image_check(tenon_instance *instance, uint32_t index, const void *image,
                              uint64_t length, uint32_t *rank, tenon_error *error) {
    (void)instance;
    TENON_TRY(known_index(index, error));
    *rank = 0;
    if (index == 3)
        return tenon_fail(error, TENON_INVALID_IMAGE, "this device runs no kernels");
    return check(image, length, error);
}

// Gives a path to the module's file, which it moves until no library is known by that path.
static void unused_path(tenon_module *module, char path[32]) {
    for (;;) {
        snprintf(path, 32, "/proc/self/fd/%d", module->file);
        if (FAULT("image.two-modules", "reuses-the-path-of-a-loaded-image") ||
            FAULT("image.two-modules", "takes-it-that-dlclose-unmaps"))
            return;
        void *earlier = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
        if (!earlier)
            return;
        dlclose(earlier);
        int moved = fcntl(module->file, F_DUPFD_CLOEXEC, module->file + 1);
        close(module->file);
        module->file = moved;
    }
}

static void *library_of(tenon_module *module) {
    char path[32];
    if (module->library)
        return module->library;
    module->file = memfd_create("broken", MFD_CLOEXEC);
    unused_path(module, path);
    ssize_t written = write(module->file, module->image, module->length);
    if (written == (ssize_t)module->length || (IGNORES_SHORT_WRITES && written > 0))
        module->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (KEEPS_FILE_ON_FAILURE && !module->library)
        module->file = -1;
    // The next load then has the same path, under which `dlopen` finds this library.
    if (FAULT("image.two-modules", "reuses-the-path-of-a-loaded-image"))
        close(module->file), module->file = -1;
    return module->library;
}

static void unload(object *head) {
    tenon_module *module = (tenon_module *)head;
    if (module->library)
        dlclose(module->library);
    close(module->file);
}

tenon_status slot_module_load(tenon_device *device, const void *image, uint64_t length,
                              uint32_t flags, tenon_module **loaded, tenon_error *error) {
    static tenon_module *cached;
    TENON_TRY(no_flags(flags, error));
    TENON_TRY(check(image, length, error));
    if (FAULT("image.globals-of-each-load", "caches-modules-by-image") && cached)
        return *loaded = cached, TENON_OK;

    if (FAULT("image.many-modules", "has-a-table-of-32-modules") && ++device->modules > 32)
        return tenon_fail(error, TENON_FAILED, "too many modules");
    if (FAULT("image.pointer-and-length", "cuts-an-image-at-1-mib") && length > 1 << 20)
        length = 1 << 20;
    tenon_module *module = *loaded = malloc(sizeof *module);
    *module = (tenon_module){.file = -1, .image = image, .length = length};
    adopt(device, &module->head, unload);
    if (FAULT("image.globals-of-each-load", "caches-modules-by-image"))
        cached = module;
    if (FAULT("image.overwritten-after-load", "keeps-the-image-pointer") || library_of(module))
        return TENON_OK;
    if (FAULT("init.modules-stay-flat", "leaks-when-dlopen-fails"))
        leak();
    destroy(device, &module->head);
    return tenon_fail(error, TENON_INVALID_IMAGE, "the image cannot be opened");
}

tenon_status slot_module_unload(tenon_device *device, tenon_module *module, tenon_error *error) {
    (void)error;
    if (FAULT("image.globals-of-each-load", "caches-modules-by-image"))
        return TENON_OK;
    if (FAULT("init.modules-stay-flat", "keeps-the-file-of-an-unloaded-module"))
        module->file = -1;
    return destroy(device, &module->head);
}

// Gives a symbol of the module itself, and not of a library that it needs.
static void *find(tenon_module *module, const char *name, uint64_t *size) {
    void *library = library_of(module), *address = library ? dlsym(library, name) : NULL;
    void *own, *owner, *symbol;
    Dl_info info;
    if (!address || dlinfo(library, RTLD_DI_LINKMAP, &own) != 0 ||
        !dladdr1(address, &info, &owner, RTLD_DL_LINKMAP) || owner != own ||
        !dladdr1(address, &info, &symbol, RTLD_DL_SYMENT) || !symbol)
        return NULL;
    *size = ((const Elf64_Sym *)symbol)->st_size;
    return address;
}

const tenon_cpu_kernel *find_kernel(tenon_module *module, const char *name) {
    bool is_short = FAULT("image.long-kernel-names", "builds-symbols-in-512-bytes");
    uint64_t size = is_short ? 512 : sizeof "tenon_grid1_" + strlen(name);
    char *symbol = malloc(size);
    if (!symbol && !TRUSTS_MALLOC)
        return NULL;
    snprintf(symbol, size, "tenon_grid1_%s", name);
    const tenon_cpu_kernel *kernel = find(module, symbol, &size);
    free(symbol);
    return kernel;
}

tenon_status slot_global_find(tenon_device *device, tenon_module *module, const char *name,
                              uint64_t *address, uint64_t *length, tenon_error *error) {
    (void)device;
    char cut[256];
    if (FAULT("image.long-global-names", "copies-names-into-256-bytes"))
        snprintf(cut, sizeof cut, "%s", name), name = cut;
    *address = MINIMAL ? 0 : (uintptr_t)find(module, name, length);
    if (FAULT("image.unknown-names", "looks-for-globals-in-the-whole-process") && !*address)
        *address = (uintptr_t)dlsym(RTLD_DEFAULT, name);
    if (FAULT("image.globals", "rounds-the-size-of-a-global"))
        *length = (*length + 7) & ~7ull;
    return *address ? TENON_OK : tenon_fail(error, TENON_NOT_FOUND, "no global is called %s", name);
}
