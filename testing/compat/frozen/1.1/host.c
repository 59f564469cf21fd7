// A host that knows ABI 1.1, and calls every slot that 1.1 added. It is run as ../1.0/host.c is,
// and leaves the rest of the work to that file's functions.

#define main main_of_1_0
#include "../1.0/host.c"
#undef main

static tenon_plugin agree_on_1_1(const char *path) {
    static const char layout[] = "\"1.1\" = \"" TENON_FINGERPRINT_1_1 "\"";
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
    EXPECT(table.it.abi_major == 1 && table.it.abi_minor == 1);
    return table.it;
}

static void ask_limits(const tenon_plugin *plugin, tenon_device *device, tenon_kernel *kernel) {
    OUTPUT(tenon_memory_info, memory);
    OK(plugin->memory_info(device, &memory.it, &error));
    EXPECT_FILLED(memory);
    EXPECT(memory.it.total_size >= 1 && memory.it.free_size <= memory.it.total_size);

    OUTPUT(tenon_kernel_info, limits);
    OK(plugin->kernel_info(device, kernel, 0, &limits.it, &error));
    EXPECT_FILLED(limits);
    EXPECT(limits.it.max_block_threads >= BLOCK && limits.it.suggested_block_threads >= 1 &&
           limits.it.suggested_block_threads <= limits.it.max_block_threads);
}

static void record_now(const tenon_plugin *plugin, tenon_device *device, tenon_event *event) {
    tenon_stream *stream;
    OK(plugin->stream_acquire(device, 0, &stream, &error));
    OK(plugin->event_record(device, stream, event, &error));
    OK(plugin->stream_sync(device, stream, &error));
    OK(plugin->stream_release(device, stream, &error));
}

static void time_compute(const tenon_plugin *plugin, tenon_device *device, tenon_kernel *kernel) {
    tenon_event *start, *end;
    int64_t elapsed;
    OK(plugin->event_create(device, TENON_EVENT_TIMING, &start, &error));
    OK(plugin->event_create(device, TENON_EVENT_TIMING, &end, &error));
    EXPECT(plugin->event_elapsed(device, start, end, &elapsed, NULL) == TENON_INVALID_ARGUMENT);
    record_now(plugin, device, start);
    compute(plugin, device, kernel);
    record_now(plugin, device, end);
    OK(plugin->event_elapsed(device, start, end, &elapsed, &error));
    EXPECT(elapsed > 0);
}

int main(int argc, char **argv) {
    EXPECT(argc == 4);
    const tenon_plugin table = agree_on_1_1(argv[1]), *plugin = &table;
    const tenon_services services = {.size = sizeof services, .abi_major = 1, .abi_minor = 1};
    tenon_instance *instance;
    OK(plugin->init(&services, 0, &instance, &error));
    describe(plugin, instance);

    const tenon_device_options options = {.size = sizeof options, .stream_limit = 2};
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
    size_t length;
    char *image = read_file(argv[2], &length);
    tenon_device *device;
    tenon_module *module;
    tenon_kernel *kernel;
    OK(plugin->device_open(instance, 0, &options, &device, &error));
    OK(plugin->module_load(device, image, length, 0, &module, &error));
    OK(plugin->kernel_open(device, module, &desc, &kernel, &error));
    free(image);

    ask_limits(plugin, device, kernel);
    time_compute(plugin, device, kernel);

    OK(plugin->device_close(device, &error));
    OK(plugin->shutdown(instance, &error));
    return EXIT_SUCCESS;
}
