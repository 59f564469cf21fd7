/* Calls the runtime as a compiler of the future would: FAULT IMAGE. Prints where a region runs. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct entry {
    uint64_t zero;
    uint16_t version, language;
    uint32_t flags;
    void *address;
    const char *name;
    uint64_t size, data;
    void *second;
};
struct image { void *start, *end; struct entry *first, *last; };
struct descriptor { int count; struct image *images; struct entry *first, *last; };
struct arguments { uint32_t version, count; void *lists[6]; uint64_t trips, flags; uint32_t rest[7]; };

void __tgt_register_lib(struct descriptor *);
int __tgt_target_kernel(void *, int64_t, int, int, void *, struct arguments *);
int omp_get_num_devices(void);

static char bytes[1 << 20], region, variable[4];

int main(int argc, char **argv) {
    FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (!file) return 2;
    size_t size = fread(bytes, 1, sizeof bytes, file);
    struct entry entries[] = {{0, 1, 1, 0, &region, "kernel", 0, 0, 0},
                              {0, 1, 1, 0, variable, "variable", 4, 0, 0}};
    struct image image = {bytes, bytes + size, entries, entries + 2};
    struct descriptor descriptor = {1, &image, entries, entries + 2};
    void *pointers[] = {&image};
    uint64_t sizes[] = {8}, types[] = {1};
    struct arguments arguments = {3, 1, {pointers, pointers, sizes, types}, 0, 0, {0}};

#define FAULT(name, change) if (!strcmp(argv[1], name)) change
    FAULT("entry-version", entries[1].version = 9);
    FAULT("entry-flags", entries[1].flags = 0x400);
    FAULT("entry-size", entries[1].size = 2);
    FAULT("entry-name", (entries[0].name = "other_kernel", descriptor.last--));
    FAULT("requires", (entries[1].flags = 0x10, entries[1].data = 2));
    FAULT("arguments-version", arguments.version = 77);
    FAULT("version-2", (arguments.version = 2, types[0] |= 0x20));
    FAULT("arguments-flags", arguments.flags = 0x100);
    FAULT("container-version", memcpy(bytes, "\x10\xff\x10\xad\x05\0\0\0", 8));
    FAULT("map-type", types[0] |= 0x100000);
    FAULT("present-data", (entries[0].name = "other_kernel", pointers[0] = variable, sizes[0] = 4));
    __tgt_register_lib(&descriptor);
    int failed = __tgt_target_kernel(NULL, -1, -1, 0, &region, &arguments);
    printf("%s, %d devices\n", failed ? "host" : "device", omp_get_num_devices());
}
