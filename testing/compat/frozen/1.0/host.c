// A host that knows only ABI 1.0, and calls every slot of a plugin.
//
//     host PLUGIN IMAGE KERNEL
//
// KERNEL has the parameters and the effect of kernel.c's.

#include <dlfcn.h>
#include <elf.h>

#include "common.h"

static char *read_file(const char *path, size_t *length) {
    FILE *file = fopen(path, "rb");
    EXPECT(file && fseek(file, 0, SEEK_END) == 0);
    *length = (size_t)ftell(file);
    rewind(file);
    char *bytes = malloc(*length);
    EXPECT(bytes && fread(bytes, 1, *length, file) == *length);
    fclose(file);
    return bytes;
}

// The least of a gate: whether a manifest has this version's fingerprint.
static int serves_our_version(const char *file) {
    const Elf64_Ehdr *elf = (const void *)file;
    const Elf64_Phdr *segments = (const void *)(file + elf->e_phoff);
    for (const Elf64_Phdr *segment = segments; segment < segments + elf->e_phnum; segment++) {
        size_t pad = segment->p_align == 8 ? 7 : 3;
        for (size_t at = 0; segment->p_type == PT_NOTE && at < segment->p_filesz;) {
            const Elf64_Nhdr *note = (const void *)(file + segment->p_offset + at);
            size_t text = (sizeof *note + note->n_namesz + pad) & ~pad;
            if (note->n_type == TENON_NOTE_TYPE && note->n_namesz == sizeof TENON_NOTE_OWNER &&
                !memcmp(note + 1, TENON_NOTE_OWNER, sizeof TENON_NOTE_OWNER) &&
                memmem((const char *)note + text, note->n_descsz, TENON_FINGERPRINT_1_0, 16))
                return 1;
            at += (text + note->n_descsz + pad) & ~pad;
        }
    }
    return 0;
}

static tenon_plugin shake_hands(const char *path) {
    size_t length;
    char *file = read_file(path, &length);
    EXPECT(serves_our_version(file));
    free(file);

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    EXPECT(library || (fprintf(stderr, "%s\n", dlerror()), 0));
    tenon_register_fn entry = (tenon_register_fn)dlsym(library, TENON_ENTRY_POINT);
    const tenon_host host = {sizeof host, TENON_ABI_MAJOR, TENON_ABI_MINOR};
    OUTPUT(tenon_plugin, table);
    EXPECT(entry);
    OK(entry(&host, &table.it));
    EXPECT_FILLED(table);
    EXPECT(table.it.abi_major == 1 && table.it.abi_minor == 0);
    return table.it;
}

static void describe(const tenon_plugin *plugin, tenon_instance *instance) {
    OUTPUT(tenon_platform_info, platform);
    OK(plugin->platform_info(instance, &platform.it, &error));
    EXPECT_FILLED(platform);

    uint32_t count = 0;
    OK(plugin->device_count(instance, &count, &error));
    EXPECT(count >= 1);

    OUTPUT(tenon_device_info, device);
    OK(plugin->device_info(instance, 0, &device.it, &error));
    EXPECT_FILLED(device);
    EXPECT(device.it.name[0] && device.it.max_block_threads >= BLOCK);
    EXPECT(!plugin->get_extension(instance, "nobody.nothing/1"));
}

// Uploads and launches on one stream, and downloads on another that waits for it.
static void compute(const tenon_plugin *plugin, tenon_device *device, tenon_kernel *kernel) {
    static uint32_t input[COUNT];
    struct args args = {.factor = FACTOR, .term = TERM, .count = COUNT};
    uint64_t pinned;
    OK(plugin->memory_alloc(device, TENON_MEMORY_DEVICE, sizeof input, 0, &args.to, &error));
    OK(plugin->memory_alloc(device, TENON_MEMORY_DEVICE, sizeof input, 0, &args.from, &error));
    OK(plugin->memory_alloc(device, TENON_MEMORY_PINNED, sizeof input, 0, &pinned, &error));
    uint32_t *output = (uint32_t *)(uintptr_t)pinned;

    tenon_stream *first, *second, *third;
    tenon_event *event;
    OK(plugin->stream_acquire(device, 0, &first, &error));
    OK(plugin->stream_acquire(device, TENON_ACQUIRE_NO_WAIT, &second, &error));
    EXPECT(plugin->stream_acquire(device, 0, &third, NULL) == TENON_POOL_EXHAUSTED);
    OK(plugin->event_create(device, 0, &event, &error));

    const tenon_launch_desc launch = {.size = sizeof launch,
                                      .grid = {COUNT / BLOCK + 1, 1, 1},
                                      .block = {BLOCK, 1, 1},
                                      .args = &args,
                                      .args_size = sizeof args};
    fill_input(input);
    OK(plugin->fill(device, NULL, args.to, 0xff, sizeof input, &error));
    OK(plugin->copy_to_device(device, first, args.from, input, sizeof input, &error));
    OK(plugin->launch(device, first, kernel, &launch, &error));
    OK(plugin->event_record(device, first, event, &error));
    OK(plugin->stream_wait_event(device, second, event, &error));
    OK(plugin->copy_on_device(device, second, args.from, args.to, sizeof input, &error));
    OK(plugin->copy_to_host(device, second, output, args.from, sizeof input, &error));
    OK(plugin->stream_sync(device, second, &error));
    report_output(output, plugin->name);

    uint32_t event_done = 0, stream_done = 0;
    OK(plugin->event_sync(device, event, &error));
    OK(plugin->event_query(device, event, &event_done, &error));
    OK(plugin->stream_query(device, second, &stream_done, &error));
    EXPECT(event_done == 1 && stream_done == 1);

    OUTPUT(tenon_pool_stats, pool);
    OK(plugin->pool_stats(device, &pool.it, &error));
    EXPECT_FILLED(pool);
    EXPECT(pool.it.limit == 2 && pool.it.leased == 2);

    OK(plugin->event_destroy(device, event, &error));
    OK(plugin->stream_release(device, first, &error));
    OK(plugin->stream_release(device, second, &error));
    OK(plugin->memory_free(device, TENON_MEMORY_DEVICE, args.to, &error));
    OK(plugin->memory_free(device, TENON_MEMORY_DEVICE, args.from, &error));
    OK(plugin->memory_free(device, TENON_MEMORY_PINNED, pinned, &error));
}

int main(int argc, char **argv) {
    EXPECT(argc == 4);
    const tenon_plugin table = shake_hands(argv[1]), *plugin = &table;
    const tenon_services services = {.size = sizeof services, .abi_major = 1, .abi_minor = 0};
    tenon_instance *instance;
    OK(plugin->init(&services, 0, &instance, &error));
    describe(plugin, instance);

    const tenon_device_options options = {.size = sizeof options, .stream_limit = 2};
    size_t length;
    uint32_t rank;
    char *image = read_file(argv[2], &length);
    tenon_device *device;
    tenon_module *module;
    OK(plugin->image_check(instance, 0, image, length, &rank, &error));
    OK(plugin->device_open(instance, 0, &options, &device, &error));
    OK(plugin->module_load(device, image, length, 0, &module, &error));
    free(image);

    uint64_t address, size;
    EXPECT(plugin->global_find(device, module, "absent", &address, &size, NULL) == TENON_NOT_FOUND);

    const tenon_param params[] = {{TENON_PARAM_POINTER, 0, 8},
                                  {TENON_PARAM_POINTER, 8, 8},
                                  {TENON_PARAM_VALUE, 16, 4},
                                  {TENON_PARAM_VALUE, 20, 4},
                                  {TENON_PARAM_VALUE, 24, 8}};
    const tenon_kernel_desc desc = {.size = sizeof desc,
                                    .name = argv[3],
                                    .params = params,
                                    .param_count = 5,
                                    .param_stride = sizeof *params,
                                    .args_size = sizeof(struct args)};
    tenon_kernel *kernel;
    OK(plugin->kernel_open(device, module, &desc, &kernel, &error));
    compute(plugin, device, kernel);

    OK(plugin->kernel_close(device, kernel, &error));
    OK(plugin->module_unload(device, module, &error));
    OK(plugin->device_close(device, &error));
    OK(plugin->shutdown(instance, &error));
    return EXIT_SUCCESS;
}
