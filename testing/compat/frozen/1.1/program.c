// An application that knows version 1.1 of the C API, and calls every function that 1.1 added. It is
// run as ../1.0/program.c is, and leaves the rest of the work to that file's functions.

#define main main_of_1_0
#include "../1.0/program.c"
#undef main

static void ask_limits(tenon_device *device) {
    OUTPUT(tenon_memory_info, memory);
    OK(tenon_device_memory_info(device, &memory.it, &error));
    EXPECT_FILLED(memory);
    EXPECT(memory.it.total_size >= 1 && memory.it.free_size <= memory.it.total_size);

    const tenon_kernel_desc desc = {.size = sizeof desc,
                                    .name = "affine",
                                    .params = affine,
                                    .param_count = 5,
                                    .param_stride = sizeof *affine,
                                    .args_size = sizeof(struct args)};
    tenon_module *module;
    tenon_kernel *kernel;
    OUTPUT(tenon_kernel_info, limits);
    uint64_t length = (uint64_t)(for_cpu_end - for_cpu_start);
    OK(tenon_module_load(device, for_cpu_start, length, 0, &module, &error));
    OK(tenon_kernel_open(module, &desc, &kernel, &error));
    OK(tenon_kernel_describe(kernel, 0, &limits.it, &error));
    EXPECT_FILLED(limits);
    EXPECT(limits.it.max_block_threads >= BLOCK && limits.it.suggested_block_threads >= 1 &&
           limits.it.suggested_block_threads <= limits.it.max_block_threads);
    EXPECT(tenon_kernel_describe(kernel, UINT32_MAX, &limits.it, NULL) == TENON_INVALID_ARGUMENT);
    OK(tenon_kernel_close(kernel, &error));
    OK(tenon_module_unload(module, &error));
}

static void time_compute(tenon_device *device, const char *plugin) {
    tenon_stream *stream;
    tenon_event *start, *end;
    int64_t elapsed;
    OK(tenon_stream_acquire(device, 0, &stream, &error));
    OK(tenon_event_create(device, TENON_EVENT_TIMING, &start, &error));
    OK(tenon_event_create(device, TENON_EVENT_TIMING, &end, &error));
    EXPECT(tenon_event_elapsed(start, end, &elapsed, NULL) == TENON_INVALID_ARGUMENT);
    OK(tenon_event_record(start, stream, &error));
    OK(tenon_event_sync(start, &error));
    compute(device, plugin);
    OK(tenon_event_record(end, stream, &error));
    OK(tenon_event_sync(end, &error));
    OK(tenon_event_elapsed(start, end, &elapsed, &error));
    EXPECT(elapsed > 0);
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    uint16_t major, minor;
    tenon_version(&major, &minor);
    EXPECT(major == 1 && minor >= 1);

    OK(TENON_INIT(&error));
    tenon_device *device = find_device(argv[1]);
    ask_limits(device);
    time_compute(device, argv[1]);
    OK(tenon_shutdown(&error));
    return EXIT_SUCCESS;
}
