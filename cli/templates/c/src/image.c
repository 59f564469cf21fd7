// Judges an image from its bytes (IMAGE-02). Loaders trust what they are given: `dlopen` crashes on
// a truncated file, as vendors' drivers do.

#include "internal.h"

// The linker's name for this plugin's own ELF header.
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

static void name_machine(unsigned machine, char name[32]) {
    const char *known = machine == EM_X86_64 ? "x86_64" : machine == EM_AARCH64 ? "aarch64" : NULL;
    if (known)
        strcpy(name, known);
    else
        snprintf(name, 32, "elf-machine-%u", machine);
}

void image_host_architecture(char name[32]) {
    name_machine(__ehdr_start.e_machine, name);
}

static tenon_status check_extent(uint64_t offset, uint64_t size, uint64_t length,
                                 tenon_error *error) {
    if (offset > length || size > length - offset)
        return tenon_fail(error, TENON_INVALID_IMAGE, "the image is truncated");
    return TENON_OK;
}

tenon_status image_check(const void *image, uint64_t length, tenon_error *error) {
    // An image has any alignment, so its structs are copied out.
    Elf64_Ehdr elf = {0};
    if (length >= sizeof elf)
        memcpy(&elf, image, sizeof elf);
    if (memcmp(elf.e_ident, __ehdr_start.e_ident, EI_VERSION) != 0 || elf.e_type != ET_DYN ||
        elf.e_ident[EI_OSABI] > ELFOSABI_GNU || elf.e_phentsize != sizeof(Elf64_Phdr))
        return tenon_fail(error, TENON_INVALID_IMAGE, "the image is no shared object for a CPU");

    TENON_TRY(check_extent(elf.e_shoff, (uint64_t)elf.e_shnum * elf.e_shentsize, length, error));
    TENON_TRY(check_extent(elf.e_phoff, elf.e_phnum * sizeof(Elf64_Phdr), length, error));
    for (unsigned i = 0; i < elf.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, (const char *)image + elf.e_phoff + i * sizeof segment, sizeof segment);
        TENON_TRY(check_extent(segment.p_offset, segment.p_filesz, length, error));
    }

    if (elf.e_machine != __ehdr_start.e_machine) {
        char theirs[32], ours[32];
        name_machine(elf.e_machine, theirs);
        image_host_architecture(ours);
        return tenon_fail(error, TENON_WRONG_ARCHITECTURE,
                          "the image is for %s, and the device is %s", theirs, ours);
    }
    return TENON_OK;
}
