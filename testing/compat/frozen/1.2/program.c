// An application that knows version 1.2 of the C API, and calls every function that 1.2 added. It is
// run as ../1.0/program.c is, and leaves the rest of the work to that file's functions. On an older
// plugin it gets the runtime's fallbacks, or `TENON_UNSUPPORTED`.

#define main main_of_1_0
#include "../1.0/program.c"
#undef main

#include "vendor.h"

static tenon_device *device;

static int offers(const char *extension) {
    uint32_t offered;
    OK(tenon_device_has_extension(device, extension, &offered, &error));
    return (int)offered;
}

// Sixteen bytes of the device's memory, which begin as dots.
static uint64_t dots(void) {
    uint64_t address;
    OK(tenon_memory_alloc(device, TENON_MEMORY_DEVICE, 16, 0, &address, &error));
    OK(tenon_fill(device, NULL, address, '.', 16, &error));
    return address;
}

static int holds(uint64_t address, const char expected[16]) {
    char found[16];
    OK(tenon_copy_to_host(device, NULL, found, address, 16, &error));
    return !memcmp(found, expected, 16);
}

// The `TENON_MEMORY_*` kind of an address, or 0 if the runtime does not know it.
static uint32_t kind_of(uint64_t address) {
    uint32_t kind;
    return tenon_memory_find(device, address, &kind, NULL, NULL, NULL) == TENON_OK ? kind : 0;
}

static void copy_and_fill(void) {
    const tenon_strided_desc desc = {.size = sizeof desc,
                                     .direction = TENON_COPY_TO_DEVICE,
                                     .to = dots(),
                                     .from = (uintptr_t)"abcdefgh",
                                     .extent = {2, 2, 2},
                                     .to_pitch = {3, 9},
                                     .from_pitch = {2, 4}};
    OK(tenon_copy_strided(device, NULL, &desc, &error));
    EXPECT(holds(desc.to, "ab.cd....ef.gh.."));

    const uint64_t to = dots();
    OK(tenon_fill_pattern(device, NULL, to + 1, "xyz", 3, 12, &error));
    OK(tenon_copy_peer(NULL, device, to + 14, device, desc.to, 2, &error));
    EXPECT(holds(to, ".xyzxyzxyzxyz.ab"));
}

// Each device that this runs on addresses the host's memory.
static void use_host_memory(void) {
    static char memory[16];
    uint64_t address;
    OK(tenon_host_register(device, memory, sizeof memory, 0, &error));
    OK(tenon_host_device_address(device, memory, &address, &error));
    EXPECT(address != 0 && kind_of((uintptr_t)memory) == TENON_MEMORY_REGISTERED);
    OK(tenon_host_unregister(device, memory, &error));
    EXPECT(tenon_host_unregister(device, memory, NULL) == TENON_INVALID_HANDLE);

    const tenon_status status =
        tenon_memory_alloc(device, TENON_MEMORY_MANAGED, 16, 0, &address, &error);
    EXPECT(status == (offers(TENON_MANAGED_MEMORY) ? TENON_OK : TENON_UNSUPPORTED));
    if (status == TENON_OK) {
        memcpy((void *)(uintptr_t)address, "written by host.", 16);
        EXPECT(holds(address, "written by host.") && kind_of(address) == TENON_MEMORY_MANAGED);
        OK(tenon_memory_free(device, address, &error));
    }
}

static void use_foreign_ranges(void) {
    static char memory[16] = "not the runtime.";
    const uint64_t address = (uintptr_t)memory;
    OUTPUT(tenon_device_info, info);
    OK(tenon_device_describe(device, &info.it, &error));
    const tenon_status status = tenon_foreign_range_add(device, address, sizeof memory, &error);
    EXPECT(status == (info.it.capabilities & TENON_CAP_FOREIGN_RANGES ? TENON_OK : TENON_UNSUPPORTED));
    if (status == TENON_OK) {
        EXPECT(holds(address, "not the runtime.") && kind_of(address) == TENON_MEMORY_FOREIGN);
        OK(tenon_foreign_range_remove(device, address, &error));
    }
    EXPECT(kind_of(address) == 0);

    if (offers(FROZEN_RANGES)) {
        const void *table;
        void *plugin_device;
        OK(tenon_device_extension(device, FROZEN_RANGES, &table, &plugin_device, &error));
        const frozen_ranges *ranges = table;
        OK(ranges->adopt(plugin_device, address, sizeof memory, &error));
        EXPECT(holds(address, "not the runtime.") && kind_of(address) == TENON_MEMORY_FOREIGN);
        OK(ranges->withdraw(plugin_device, address, &error));
        EXPECT(kind_of(address) == 0);
    }
}

static void set_limit(void) {
    uint64_t value;
    const tenon_status status = tenon_device_limit_set(device, TENON_LIMIT_STACK_SIZE, 4096, &error);
    EXPECT(status == TENON_OK || status == TENON_UNSUPPORTED);
    EXPECT(tenon_device_limit_get(device, TENON_LIMIT_STACK_SIZE, &value, &error) == status);
    EXPECT(status != TENON_OK || (offers(TENON_DEVICE_LIMITS) && value >= 4096));
}

static void open_packed(const char *plugin) {
    uint32_t count, minor = 0;
    OK(tenon_plugin_count(&count, &error));
    for (uint32_t i = 0; i < count; i++) {
        OUTPUT(tenon_plugin_info, info);
        OK(tenon_plugin_describe(i, &info.it, &error));
        if (!strcmp(info.it.name, plugin) && !info.it.reason) {
            EXPECT(strstr(info.it.formats, "cpu-grid"));
            minor = info.it.abi_minor;
        }
    }

    const tenon_kernel_desc desc = {
        .size = sizeof desc, .flags = TENON_KERNEL_PACKED_ARGS, .name = "affine"};
    tenon_module *module;
    tenon_kernel *kernel;
    uint64_t length = (uint64_t)(for_cpu_end - for_cpu_start);
    OK(tenon_module_load(device, for_cpu_start, length, 0, &module, &error));
    const tenon_status status = tenon_kernel_open(module, &desc, &kernel, &error);
    EXPECT(status == (minor >= 2 ? TENON_OK : TENON_UNSUPPORTED));
    if (status == TENON_OK) {
        const struct args args = {dots(), dots(), 1, 0x01010101, 2};
        const tenon_launch_desc launch = tenon_launch_covering(2, BLOCK, &args, sizeof args);
        OK(tenon_launch(kernel, NULL, &launch, &error));
        EXPECT(holds(args.to, "////////........"));
        OK(tenon_kernel_close(kernel, &error));
    }
    OK(tenon_module_unload(module, &error));
}

static void count_call(void *calls) {
    ++*(int *)calls;
}

static void note_labelled(void *kinds, const tenon_activity *activity) {
    EXPECT(activity->size >= sizeof *activity);
    if (!strcmp(activity->label, "frozen"))
        *(uint64_t *)kinds |= UINT64_C(1) << activity->kind;
    if (activity->kind == TENON_ACTIVITY_EVENT_RECORD)
        EXPECT(activity->event);
}

static void call_back_under_a_label(void) {
    tenon_subscriber *subscriber;
    tenon_stream *stream;
    tenon_event *event;
    uint64_t kinds = 0;
    int calls = 0;
    const uint32_t others = tenon_subscriber_count();
    OK(tenon_stream_acquire(device, 0, &stream, &error));
    OK(tenon_event_create(device, 0, &event, &error));
    OK(tenon_subscribe(note_labelled, &kinds, &subscriber, &error));
    EXPECT(tenon_subscriber_count() == others + 1);

    tenon_label_set("frozen");
    OK(tenon_stream_callback(stream, count_call, &calls, &error));
    OK(tenon_event_record(event, stream, &error));
    OK(tenon_stream_wait_event(stream, event, &error));
    tenon_label_set(NULL);
    OK(tenon_stream_sync(stream, &error));
    OK(tenon_unsubscribe(subscriber, &error));
    OK(tenon_event_destroy(event, &error));
    OK(tenon_stream_release(stream, &error));

    const uint64_t wanted = 1 << TENON_ACTIVITY_CALLBACK | 1 << TENON_ACTIVITY_EVENT_RECORD |
                            1 << TENON_ACTIVITY_EVENT_WAIT;
    EXPECT(calls == 1 && (kinds & wanted) == wanted);
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    uint16_t major, minor;
    tenon_version(&major, &minor);
    EXPECT(major == 1 && minor >= 2);

    OK(TENON_INIT(&error));
    device = find_device(argv[1]);
    copy_and_fill();
    use_host_memory();
    use_foreign_ranges();
    set_limit();
    open_packed(argv[1]);
    call_back_under_a_label();
    compute(device, argv[1]);
    OK(tenon_shutdown(&error));
    return EXIT_SUCCESS;
}
