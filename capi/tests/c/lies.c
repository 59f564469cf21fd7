// Plugins that pass the gate and then lie.

#include "host.h"

static const char *lying_slot;
static const void *lie;
static size_t lie_offset, lie_size;
static tenon_status lying_status;

static tenon_status liar(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)plugin;
    if (!IS(slot, lying_slot))
        return TENON_OK;
    if (lie)
        memcpy((char *)out + lie_offset, lie, lie_size);
    if (lying_status) {
        // Neither UTF-8 nor terminated, and then the struct itself is spoilt.
        memset(error->message, 0xff, error->capacity);
        error->message = NULL, error->capacity = UINT32_MAX;
    }
    return lying_status;
}

static void tell(const char *slot, size_t offset, const void *bytes, size_t size) {
    hook = liar, lying_slot = slot, lie_offset = offset, lie = bytes, lie_size = size;
}

static const uint64_t zero = 0, ones = UINT64_MAX;

static void fails_to_start(tenon_status status, const char *words) {
    uint32_t count;
    init();
    expect(__FILE__, __LINE__, tenon_devices("alpha", NULL, 0, &count, err()), status, words);
    CHECK(calls("init") == calls("shutdown"));
    shut_down();
}

CASE(a_slot_that_is_null_or_past_the_end_is_never_called) {
    const uint32_t short_by_one = TENON_PLUGIN_SIZE_1_0 - 8;
    for (size_t at = offsetof(tenon_plugin, init); at < TENON_PLUGIN_SIZE_1_0; at += 8)
        tell("register", at, &zero, 8), fails_to_start(TENON_PLUGIN_REFUSED, "handshake");
    tell("register", 0, &short_by_one, 4), fails_to_start(TENON_PLUGIN_REFUSED, "handshake");
    tell("register", 0, &ones, 4), fails_to_start(TENON_PLUGIN_REFUSED, "handshake");
    CHECK(calls(NULL) == calls("register"));

    uint32_t api;
    uint64_t device, context, stream;
    init();
    hook = NULL;
    objects them = objects_on(device_of("alpha"));
    OK(tenon_device_native, them.device, &api, &device, &context);
    OK(tenon_stream_native, them.stream, &stream);
    CHECK(api == TENON_NATIVE_CUDA && device == 11 && context == 22 && stream == 33);
    tell("get_extension", offsetof(tenon_native_handles, stream_handle), &zero, 8);
    FAILS(UNSUPPORTED, "no stream_handle", tenon_stream_native, them.stream, &stream);
    tell("get_extension", 0, &zero, 4);
    FAILS(FAILED, "too short", tenon_device_native, them.device, &api, &device, &context);
    shut_down();
}

CASE(absurd_answers_at_the_start_are_errors) {
    tell("device_count", 0, &zero, 4), fails_to_start(TENON_FAILED, "gave 0 devices");
    tell("device_count", 0, &ones, 4), fails_to_start(TENON_FAILED, "gave 4294967295 devices");
    tell("device_info", offsetof(tenon_device_info, alignment), &zero, 4);
    fails_to_start(TENON_FAILED, "alignment 0");
}

CASE(text_that_is_unterminated_or_not_utf8_is_mended) {
    static char junk[sizeof(tenon_device_info) - offsetof(tenon_device_info, pci_address)];
    tenon_device_info info = {.size = sizeof info};
    memset(junk, 0xff, sizeof junk);
    tell("device_info", offsetof(tenon_device_info, pci_address), junk, sizeof junk);
    init();
    OK(tenon_device_describe, device_of("alpha"), &info);
    CHECK(strlen(info.pci_address) == 30 && strlen(info.architecture) == 63);
    CHECK(strlen(info.name) == 255 && memcmp(info.name, "\xef\xbf\xbd", 3) == 0);
    shut_down();
}

CASE(unknown_statuses_are_failures) {
    init();
    objects them = objects_on(device_of("alpha"));
    tell("stream_sync", 0, NULL, 0);
    lying_status = -7;
    FAILS(FAILED, "alpha: stream_sync: unknown status -7: \xef\xbf\xbd", tenon_stream_sync, them.stream);
    lying_status = TENON_FORKED;
    FAILS(FAILED, "unknown status 101", tenon_stream_sync, them.stream);
    lying_status = TENON_OK;
    OK(tenon_stream_sync, them.stream);
    shut_down();
}

CASE(null_handles_and_impossible_addresses_are_errors) {
    const tenon_kernel_desc desc = {.size = sizeof desc, .name = "kernel"};
    objects out;
    init();
    tenon_device *d = device_of("alpha");
    tell("device_open", 0, &zero, 8);
    FAILS(FAILED, "a null device", tenon_device_open, d, NULL);
    hook = NULL;
    objects them = objects_on(d);
    tell("stream_acquire", 0, &zero, 8);
    FAILS(FAILED, "a null stream", tenon_stream_acquire, d, 0, &out.stream);
    tell("event_create", 0, &zero, 8);
    FAILS(FAILED, "a null event", tenon_event_create, d, 0, &out.event);
    tell("module_load", 0, &zero, 8);
    FAILS(FAILED, "a null module", tenon_module_load, d, "mock1", 5, 0, &out.module);
    tell("kernel_open", 0, &zero, 8);
    FAILS(FAILED, "a null kernel", tenon_kernel_open, them.module, &desc, &out.kernel);
    tell("global_find", 0, &ones, 8);
    FAILS(FAILED, "4 bytes at", tenon_global_find, them.module, "counter", &out.memory, NULL);
    const uint64_t addresses[] = {0, UINT64_MAX, them.memory};
    for (int i = 0; i < 3; i++) {
        tell("memory_alloc", 0, &addresses[i], 8);
        FAILS(FAILED, "impossible or in use", tenon_memory_alloc, d, 0, 8, 0, &out.memory);
    }
    shut_down();
}
