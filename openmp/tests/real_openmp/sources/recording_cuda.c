/* A libcuda.so.1 that runs nothing, and prints each launch without any address, so that two
 * runtimes compare. It is linked to the benchmark's do-nothing driver, which has the other calls. */
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, NOT_FOUND = 500, MOST = 4096 };

/* An allocation, or a global with its name. */
static struct block { uint64_t *start; size_t size; const char *name; } blocks[MOST];
static int block_count;
/* The latest image. The programs here have one. */
static const char *image;

static struct block *add_block(size_t size, const char *name) {
    if (block_count == MOST) abort();
    size_t rounded = (size + 511) / 256 * 256;
    blocks[block_count] = (struct block){memset(aligned_alloc(256, rounded), 0, rounded), size, name};
    return &blocks[block_count++];
}

static const struct block *block_at(uint64_t address) {
    for (int i = 0; i < block_count; i++)
        if (address - (uint64_t)blocks[i].start < blocks[i].size) return &blocks[i];
    return NULL;
}

static const Elf64_Shdr *section(const char *prefix, const char *name) {
    const Elf64_Ehdr *elf = (const void *)image;
    const Elf64_Shdr *all = (const void *)(image + elf->e_shoff);
    for (int i = 0; i < elf->e_shnum; i++) {
        const char *found = image + all[elf->e_shstrndx].sh_offset + all[i].sh_name;
        if (!strncmp(found, prefix, strlen(prefix)) && !strcmp(found + strlen(prefix), name))
            return &all[i];
    }
    return NULL;
}

/* A constructor's variable holds its priority, in place of its address. */
static const struct block *global(const char *name) {
    for (int i = 0; i < block_count; i++)
        if (blocks[i].name && !strcmp(blocks[i].name, name)) return &blocks[i];
    const Elf64_Shdr *table = section(".symtab", "");
    const Elf64_Sym *symbols = (const void *)(image + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        if (strcmp(image + section(".strtab", "")->sh_offset + symbols[i].st_name, name)) continue;
        struct block *block = add_block(symbols[i].st_size, strdup(name));
        if (strstr(name, "_array_object_")) *block->start = atoi(strrchr(name, '_') + 1);
        return block;
    }
    return NULL;
}

/* The bytes of a kernel's parameters, from among its attributes. */
static size_t parameters_size(const char *kernel) {
    enum { SIZED = 4, PARAMETERS_SIZE = 0x19 };
    const Elf64_Shdr *info = section(".nv.info.", kernel);
    const uint8_t *at = (const void *)(image + info->sh_offset), *end = at + info->sh_size;
    for (; at < end; at += 4 + (at[0] == SIZED ? at[2] | at[3] << 8 : 0))
        if (at[1] == PARAMETERS_SIZE) return at[2] | at[3] << 8;
    return 0;
}

int cuModuleLoadDataEx(void **module, const char *bytes) {
    image = bytes;
    *module = &image;
    return 0;
}

int cuModuleGetFunction(const char **function, void *module, const char *name) {
    (void)module;
    *function = strdup(name);
    return section(".nv.info.", name) ? 0 : NOT_FOUND;
}

int cuFuncGetParamInfo(const char *function, size_t index, size_t *offset, size_t *size) {
    *offset = 8 * index, *size = 8;
    return *offset < parameters_size(function) ? 0 : INVALID_VALUE;
}

int cuModuleGetGlobal_v2(void **address, size_t *size, void *module, const char *name) {
    (void)module;
    const struct block *block = global(name);
    if (block) *address = block->start, *size = block->size;
    return block ? 0 : NOT_FOUND;
}

int cuMemAlloc_v2(void **address, size_t size) {
    *address = add_block(size, NULL)->start;
    return 0;
}

#define COPY(name)                                                                                 \
    int name(void *to, const void *from, size_t size) { return !memcpy(to, from, size); }
COPY(cuMemcpyHtoD_v2) COPY(cuMemcpyHtoDAsync_v2) COPY(cuMemcpyDtoH_v2) COPY(cuMemcpyDtoHAsync_v2)
COPY(cuMemcpyDtoDAsync_v2)

int cuCtxSetLimit(int limit, size_t value) { return printf("limit %d = %zu\n", limit, value) < 0; }

static void print_array(const char *start, const char *end) {
    const uint64_t *at = (const void *)*global(start)->start;
    for (; at != (const void *)*global(end)->start; at++) printf(" priority %lu", *at);
}

/* A pointer shows as the word that it points to, and as the next if that is a pointer too. */
static void print_argument(uint64_t word) {
    const uint64_t *target = (const void *)word;
    if (!block_at(word)) printf(" %#lx", word);
    else if (target[0] == 0 && block_at(target[1])) printf(" {0, buffer}");
    else if (target[0] >> 40) printf(" {an address}");
    else printf(" {%lu}", target[0]);
}

int cuLaunchKernel(const char *name, unsigned x, unsigned y, unsigned z, unsigned w, unsigned h,
                   unsigned d, unsigned shared, void *stream, void **pointers, void **extra) {
    (void)stream, (void)pointers;
    printf("launch %s grid %u %u %u block %u %u %u shared %u:", name, x, y, z, w, h, d, shared);
    for (size_t i = 0; i < parameters_size(name) / 8; i++) print_argument(((uint64_t *)extra[1])[i]);
    const struct block *environment = global("__omp_rtl_device_environment");
    if (!strcmp(name, "nvptx$device$init")) print_array("__init_array_start", "__init_array_end");
    else if (!strcmp(name, "nvptx$device$fini")) print_array("__fini_array_start", "__fini_array_end");
    else if (environment) {
        printf(" environment");
        for (size_t i = 0; i < environment->size / 8; i++) print_argument(environment->start[i]);
    }
    return puts("") < 0;
}
