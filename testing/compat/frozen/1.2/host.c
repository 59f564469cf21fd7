// A host that knows ABI 1.2, and calls every slot of each standard extension that the plugin offers.
// It is run as ../1.0/host.c is, and leaves the rest of the work to that file's functions. It lists
// the extensions that it called on standard error.

#define main main_of_1_0
#include "../1.0/host.c"
#undef main

static tenon_plugin plugin;
static tenon_instance *instance;
static tenon_device *device, *peer;

static void agree_on_1_2(const char *path) {
    static const char layout[] = "\"1.2\" = \"" TENON_FINGERPRINT_1_2 "\"";
    size_t length;
    char *file = read_file(path, &length);
    EXPECT(memmem(file, length, layout, sizeof layout - 1));
    free(file);

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    EXPECT(library);
    tenon_register_fn entry = (tenon_register_fn)dlsym(library, TENON_ENTRY_POINT);
    const tenon_host host = {sizeof host, TENON_ABI_MAJOR, TENON_ABI_MINOR};
    OUTPUT(tenon_plugin, table);
    EXPECT(entry);
    OK(entry(&host, &table.it));
    EXPECT_FILLED(table);
    EXPECT(table.it.abi_major == 1 && table.it.abi_minor == 2);
    plugin = table.it;
}

// Sixteen bytes of a device's memory, which begin as dots.
static uint64_t dots(tenon_device *on) {
    uint64_t address;
    OK(plugin.memory_alloc(on, TENON_MEMORY_DEVICE, 16, 0, &address, &error));
    OK(plugin.fill(on, NULL, address, '.', 16, &error));
    return address;
}

static int holds(tenon_device *on, uint64_t address, const char expected[16]) {
    char found[16];
    OK(plugin.copy_to_host(on, NULL, found, address, 16, &error));
    return !memcmp(found, expected, 16);
}

static void use_host_memory(const tenon_host_memory *table) {
    char *memory = calloc(1, 16);
    uint64_t address;
    OK(table->host_register(device, memory, 16, 0, &error));
    OK(table->device_address(device, memory + 4, &address, &error));
    OK(plugin.fill(device, NULL, address, 'x', 2, &error));
    OK(table->host_unregister(device, memory, &error));
    EXPECT(!memcmp(memory + 3, "\0xx", 4));
    free(memory);
}

static void use_peer_copy(const tenon_peer_copy *table) {
    const uint64_t to = dots(peer), from = dots(device);
    OK(plugin.fill(device, NULL, from, 'x', 16, &error));
    OK(table->copy_peer(device, NULL, peer, to + 1, device, from, 3, &error));
    EXPECT(holds(peer, to, ".xxx............"));
}

static void count_call(void *calls) {
    ++*(int *)calls;
}

static void use_host_callback(const tenon_host_callback *table) {
    tenon_stream *stream;
    int calls = 0;
    OK(plugin.stream_acquire(device, 0, &stream, &error));
    OK(table->callback_enqueue(device, stream, count_call, &calls, &error));
    OK(plugin.stream_sync(device, stream, &error));
    OK(plugin.stream_release(device, stream, &error));
    EXPECT(calls == 1);
}

static void use_managed_memory(const tenon_managed_memory *table) {
    uint64_t address;
    OK(table->managed_alloc(device, 16, 0, &address, &error));
    memcpy((void *)(uintptr_t)address, "written by host.", 16);
    EXPECT(holds(device, address, "written by host."));
    OK(table->managed_free(device, address, &error));
}

static void use_strided_copy(const tenon_strided_copy *table) {
    const tenon_strided_desc desc = {.size = sizeof desc,
                                     .direction = TENON_COPY_TO_DEVICE,
                                     .to = dots(device),
                                     .from = (uintptr_t)"abcdefgh",
                                     .extent = {2, 2, 2},
                                     .to_pitch = {3, 9},
                                     .from_pitch = {2, 4}};
    OK(table->copy_strided(device, NULL, &desc, &error));
    EXPECT(holds(device, desc.to, "ab.cd....ef.gh.."));
}

static void use_pattern_fill(const tenon_pattern_fill *table) {
    const uint64_t to = dots(device);
    OK(table->fill_pattern(device, NULL, to + 1, "abc", 3, 12, &error));
    EXPECT(holds(device, to, ".abcabcabcabc..."));
}

static void use_device_limits(const tenon_device_limits *table) {
    uint64_t value;
    EXPECT(table->limit_get(device, 0, &value, NULL) == TENON_UNSUPPORTED);
    if (table->limit_get(device, TENON_LIMIT_STACK_SIZE, &value, NULL) == TENON_UNSUPPORTED)
        return;
    OK(table->limit_set(device, TENON_LIMIT_STACK_SIZE, 4096, &error));
    OK(table->limit_get(device, TENON_LIMIT_STACK_SIZE, &value, &error));
    EXPECT(value >= 4096);
}

#define USE(name, extension)                                                                       \
    do {                                                                                           \
        const tenon_##extension *table = plugin.get_extension(instance, name);                     \
        if (table) {                                                                               \
            EXPECT(table->size >= sizeof *table);                                                  \
            use_##extension(table);                                                                \
            fprintf(stderr, "%s\n", name);                                                         \
        }                                                                                          \
    } while (0)

int main(int argc, char **argv) {
    EXPECT(argc == 4);
    agree_on_1_2(argv[1]);
    const tenon_services services = {.size = sizeof services, .abi_major = 1, .abi_minor = 2};
    OK(plugin.init(&services, 0, &instance, &error));
    describe(&plugin, instance);

    OUTPUT(tenon_device_info, info);
    OK(plugin.device_info(instance, 0, &info.it, &error));
    EXPECT(info.it.warp_size >= 1 && info.it.max_resident_threads >= info.it.warp_size);
    EXPECT(info.it.max_allocation_size >= 1 && info.it.max_allocation_size <= info.it.memory_size);

    const tenon_device_options options = {.size = sizeof options, .stream_limit = 2};
    const tenon_kernel_desc desc = {
        .size = sizeof desc, .flags = TENON_KERNEL_PACKED_ARGS, .name = argv[3]};
    size_t length;
    char *image = read_file(argv[2], &length);
    tenon_module *module;
    tenon_kernel *kernel;
    OK(plugin.device_open(instance, 0, &options, &device, &error));
    OK(plugin.device_open(instance, 0, &options, &peer, &error));
    OK(plugin.module_load(device, image, length, 0, &module, &error));
    OK(plugin.kernel_open(device, module, &desc, &kernel, &error));
    free(image);

    OUTPUT(tenon_kernel_info, limits);
    OK(plugin.kernel_info(device, kernel, 0, &limits.it, &error));
    EXPECT_FILLED(limits);
    EXPECT(limits.it.required_block[0] == 0);
    compute(&plugin, device, kernel);

    USE(TENON_HOST_MEMORY, host_memory);
    USE(TENON_PEER_COPY, peer_copy);
    USE(TENON_HOST_CALLBACK, host_callback);
    USE(TENON_MANAGED_MEMORY, managed_memory);
    USE(TENON_STRIDED_COPY, strided_copy);
    USE(TENON_PATTERN_FILL, pattern_fill);
    USE(TENON_DEVICE_LIMITS, device_limits);

    OK(plugin.device_close(peer, &error));
    OK(plugin.device_close(device, &error));
    OK(plugin.shutdown(instance, &error));
    return EXIT_SUCCESS;
}
