// An application that knows only version 1.0 of the C API. It embeds kernel.c, built as kernel.so.
//
//     program PLUGIN-NAME

#include <tenon/runtime.h>

#include "common.h"

TENON_EMBED(for_cpu, "kernel.so");

static uint32_t answer;
static const tenon_param affine[] = {
    TENON_POINTER(struct args, to), TENON_POINTER(struct args, from),
    TENON_VALUE(struct args, factor), TENON_VALUE(struct args, term),
    TENON_VALUE(struct args, count)};

static const tenon_image images[] = {TENON_IMAGE(for_cpu)};
static const tenon_entry entries[] = {TENON_KERNEL_ENTRY(affine, struct args),
                                      TENON_GLOBAL_ENTRY(answer)};
TENON_PROGRAM(program, images, entries);

static void count_launch(void *launches, const tenon_activity *activity) {
    EXPECT(activity->size >= sizeof *activity);
    if (activity->kind == TENON_ACTIVITY_LAUNCH && activity->phase == TENON_PHASE_END) {
        EXPECT(!strcmp(activity->name, "affine") && activity->launch->block[0] == BLOCK);
        ++*(int *)launches;
    }
}

static tenon_device *find_device(const char *name) {
    uint32_t count, accepted = 0;
    OK(tenon_plugin_count(&count, &error));
    for (uint32_t i = 0; i < count; i++) {
        OUTPUT(tenon_plugin_info, info);
        OK(tenon_plugin_describe(i, &info.it, &error));
        EXPECT_FILLED(info);
        accepted += !strcmp(info.it.name, name) && !info.it.reason && info.it.abi_major == 1;
    }
    EXPECT(accepted == 1);

    tenon_device *device;
    const char *plugin;
    OUTPUT(tenon_platform_info, platform);
    OK(tenon_devices(name, &device, 1, &count, &error));
    OK(tenon_device_platform(device, &plugin, &platform.it, &error));
    EXPECT_FILLED(platform);
    EXPECT(!strcmp(plugin, name));

    const tenon_device_options options = {.size = sizeof options, .stream_limit = 3};
    OUTPUT(tenon_pool_stats, pool);
    OK(tenon_device_open(device, &options, &error));
    OK(tenon_device_pool_stats(device, &pool.it, &error));
    EXPECT_FILLED(pool);
    EXPECT(pool.it.limit == 3);
    return device;
}

static void read_global(tenon_device *device) {
    OUTPUT(tenon_device_info, info);
    OK(tenon_device_describe(device, &info.it, &error));
    EXPECT_FILLED(info);

    uint64_t address;
    if (info.it.capabilities & TENON_CAP_GLOBALS) {
        OK(tenon_entry_global(device, &answer, &address, &error));
        OK(tenon_copy_to_host(device, NULL, &answer, address, sizeof answer, &error));
        EXPECT(answer == 42);
    } else {
        EXPECT(tenon_entry_global(device, &answer, &address, NULL) == TENON_NOT_FOUND);
    }
}

// The registry's kernel multiplies, and one that is opened by hand adds.
static void compute(tenon_device *device, const char *plugin) {
    static uint32_t words[COUNT];
    struct args multiply = {.factor = FACTOR, .count = COUNT};
    OK(tenon_memory_alloc(device, TENON_MEMORY_DEVICE, sizeof words, 0, &multiply.to, &error));
    OK(tenon_memory_alloc(device, TENON_MEMORY_DEVICE, sizeof words, 0, &multiply.from, &error));
    const struct args add = {multiply.from, multiply.to, 1, TERM, COUNT};

    const tenon_kernel_desc desc = {.size = sizeof desc,
                                    .name = "affine",
                                    .params = affine,
                                    .param_count = 5,
                                    .param_stride = sizeof *affine,
                                    .args_size = sizeof add};
    tenon_module *module;
    tenon_kernel *kernel;
    tenon_stream *stream;
    tenon_event *event;
    uint64_t length = (uint64_t)(for_cpu_end - for_cpu_start);
    OK(tenon_module_load(device, for_cpu_start, length, 0, &module, &error));
    OK(tenon_kernel_open(module, &desc, &kernel, &error));
    OK(tenon_stream_acquire(device, 0, &stream, &error));
    OK(tenon_event_create(device, 0, &event, &error));

    const tenon_launch_desc first = tenon_launch_covering(COUNT, BLOCK, &multiply, sizeof multiply);
    const tenon_launch_desc second = tenon_launch_covering(COUNT, BLOCK, &add, sizeof add);
    fill_input(words);
    OK(tenon_copy_to_device(device, NULL, multiply.from, words, sizeof words, &error));
    OK(tenon_entry_launch(device, stream, affine, &first, &error));
    OK(tenon_launch(kernel, stream, &second, &error));
    OK(tenon_copy_to_host(device, stream, words, add.to, sizeof words, &error));
    OK(tenon_event_record(event, stream, &error));
    OK(tenon_event_sync(event, &error));
    report_output(words, plugin);

    OK(tenon_event_destroy(event, &error));
    OK(tenon_stream_release(stream, &error));
    EXPECT(tenon_stream_sync(stream, NULL) == TENON_INVALID_HANDLE);
    OK(tenon_kernel_close(kernel, &error));
    OK(tenon_module_unload(module, &error));
    OK(tenon_memory_free(device, add.to, &error));
    OK(tenon_memory_free(device, add.from, &error));
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    uint16_t major;
    tenon_version(&major, NULL);
    EXPECT(major == 1 && !strcmp(tenon_status_name(TENON_WOULD_BLOCK), "WOULD_BLOCK"));

    int launches = 0;
    tenon_subscriber *subscriber;
    OK(TENON_INIT(&error));
    OK(tenon_subscribe(count_launch, &launches, &subscriber, &error));
    tenon_device *device = find_device(argv[1]);
    read_global(device);
    compute(device, argv[1]);
    OK(tenon_unsubscribe(subscriber, &error));
    EXPECT(launches == 2);
    OK(tenon_shutdown(&error));
    return EXIT_SUCCESS;
}
