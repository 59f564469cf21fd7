// Callers that make mistakes. None of these reaches the plugin.

#include "host.h"

CASE(stale_repeated_and_foreign_handles_are_errors) {
    tenon_device *devices[2];
    uint32_t count;
    uint64_t address;
    init();
    OK(tenon_devices, "alpha", devices, 2, &count);
    objects old = objects_on(devices[0]);
    release(old);
    // These take the slots that the old ones had.
    objects ours = objects_on(devices[0]), theirs = objects_on(devices[1]);
    tenon_launch_desc desc = one_thread(&ours.memory, 8);
    int before = calls(NULL);

    FAILS(INVALID_HANDLE, "stale", tenon_stream_release, old.stream);
    FAILS(INVALID_HANDLE, "stale", tenon_event_destroy, old.event);
    FAILS(INVALID_HANDLE, "stale", tenon_kernel_close, old.kernel);
    FAILS(INVALID_HANDLE, "stale", tenon_module_unload, old.module);
    FAILS(INVALID_HANDLE, "stale", tenon_global_find, old.module, "counter", &address, NULL);
    FAILS(INVALID_HANDLE, "stale", tenon_launch, old.kernel, NULL, &desc);
    FAILS(INVALID_HANDLE, "stale", tenon_launch, ours.kernel, old.stream, &desc);
    FAILS(INVALID_HANDLE, "no live allocation", tenon_memory_free, old.device, old.memory);
    FAILS(INVALID_HANDLE, "no live allocation", tenon_memory_free, ours.device, ours.memory + 1);
    FAILS(INVALID_HANDLE, "no live allocation", tenon_memory_free, ours.device, theirs.memory);

    FAILS(INVALID_HANDLE, "another device", tenon_launch, ours.kernel, theirs.stream, &desc);
    FAILS(INVALID_HANDLE, "another device", tenon_event_record, ours.event, theirs.stream);
    FAILS(INVALID_HANDLE, "another device", tenon_stream_wait_event, ours.stream, theirs.event);
    FAILS(INVALID_HANDLE, "another device", tenon_fill, ours.device, theirs.stream, 0, 0, 0);

    FAILS(INVALID_HANDLE, "no stream handle", tenon_stream_sync, NULL);
    FAILS(INVALID_HANDLE, "no stream handle", tenon_stream_sync, (tenon_stream *)ours.event);
    FAILS(INVALID_HANDLE, "no stream handle", tenon_stream_sync, (tenon_stream *)&desc);
    FAILS(INVALID_HANDLE, "no stream handle", tenon_event_record, ours.event, NULL);
    FAILS(INVALID_HANDLE, "no device handle", tenon_device_open, (tenon_device *)-1, NULL);
    FAILS(INVALID_HANDLE, "no program handle", tenon_program_unregister, NULL);
    CHECK(calls(NULL) == before);
    shut_down();
}

CASE(a_range_outside_its_buffer_or_an_overlap_is_an_error) {
    char host[128];
    uint64_t pinned, start, length;
    init();
    objects them = objects_on(device_of("alpha"));
    tenon_device *d = them.device;
    uint64_t at = them.memory, freed = allocate(d, 64);
    OK(tenon_memory_alloc, d, TENON_MEMORY_PINNED, 16, 0, &pinned);
    OK(tenon_fill, d, NULL, freed, 0, 64);
    OK(tenon_memory_free, d, freed);
    int before = calls(NULL);

    FAILS(INVALID_ARGUMENT, "65 bytes at offset 0 overrun the 64-byte", tenon_fill, d, NULL, at, 0, 65);
    FAILS(INVALID_ARGUMENT, "overrun", tenon_copy_to_device, d, NULL, at + 60, host, 5);
    FAILS(INVALID_ARGUMENT, "overrun", tenon_copy_to_host, d, NULL, host, at + 1, UINT64_MAX);
    FAILS(INVALID_ARGUMENT, "overrun", tenon_copy_on_device, d, NULL, at, at + 48, 17);
    FAILS(INVALID_ARGUMENT, "16-byte", tenon_copy_to_host, d, NULL, (void *)pinned, at, 17);
    FAILS(INVALID_ARGUMENT, "no live", tenon_fill, d, NULL, at - 1, 0, 2);
    FAILS(INVALID_ARGUMENT, "no live", tenon_fill, d, NULL, freed, 0, 1);
    FAILS(INVALID_ARGUMENT, "pinned", tenon_fill, d, NULL, pinned, 0, 1);
    FAILS(INVALID_ARGUMENT, "the host has no", tenon_copy_to_device, d, NULL, at, NULL, 1);
    FAILS(INVALID_ARGUMENT, "overlap", tenon_copy_on_device, d, NULL, at, at + 15, 16);
    FAILS(INVALID_ARGUMENT, "overlap", tenon_copy_on_device, d, NULL, at + 15, at, 16);
    tenon_launch_desc desc = one_thread(&freed, 8);
    FAILS(INVALID_ARGUMENT, "in no memory", tenon_launch, them.kernel, NULL, &desc);
    CHECK(calls(NULL) == before);

    OK(tenon_copy_on_device, d, NULL, at, at + 16, 16);
    OK(tenon_copy_to_device, d, NULL, at + 63, "x", 1);
    OK(tenon_copy_to_device, d, NULL, 0, NULL, 0);
    OK(tenon_memory_free, d, allocate(d, 0));
    uint64_t pointers[] = {0, at, at + 64, pinned};
    for (int i = 0; i < 4; i++)
        desc.args = &pointers[i], OK(tenon_launch, them.kernel, NULL, &desc);
    OK(tenon_memory_find, d, at + 63, NULL, &start, &length);
    CHECK(start == at && length == 64);
    FAILS(NOT_FOUND, "in no memory", tenon_memory_find, d, at + 64, NULL, NULL, NULL);

    tenon_device *cpu = device_of("cpu");
    at = allocate(cpu, 64);
    FAILS(INVALID_ARGUMENT, "overlap", tenon_copy_to_device, cpu, NULL, at, (char *)at + 8, 16);
    shut_down();
}

CASE(unloading_a_module_ends_its_kernels_and_globals) {
    uint64_t global;
    init();
    objects them = objects_on(device_of("alpha"));
    OK(tenon_global_find, them.module, "counter", &global, NULL);
    OK(tenon_fill, them.device, NULL, global, 0, 4);
    FAILS(INVALID_ARGUMENT, "overrun", tenon_fill, them.device, NULL, global, 0, 5);
    FAILS(INVALID_HANDLE, "no live allocation", tenon_memory_free, them.device, global);
    OK(tenon_module_unload, them.module);
    CHECK(calls("kernel_close") == 1);
    FAILS(INVALID_HANDLE, "stale", tenon_kernel_close, them.kernel);
    FAILS(INVALID_ARGUMENT, "no live", tenon_fill, them.device, NULL, global, 0, 4);
    shut_down();
}

CASE(null_pointers_and_short_structs_are_errors) {
    init();
    objects them = objects_on(device_of("alpha"));
    tenon_launch_desc desc = one_thread(NULL, 8);
    tenon_device_info info = {0};
    const tenon_param outside = {TENON_PARAM_POINTER, 4, 8};
    tenon_kernel_desc kernel = {sizeof kernel, 0, "k", &outside, 1, sizeof outside, 8, 0};
    int before = calls(NULL);
    FAILS(INVALID_ARGUMENT, "`count` is null", tenon_devices, NULL, NULL, 0, NULL);
    FAILS(INVALID_ARGUMENT, "`stream` is null", tenon_stream_acquire, them.device, 0, NULL);
    FAILS(INVALID_ARGUMENT, "`address` is null", tenon_memory_alloc, them.device, 0, 8, 0, NULL);
    FAILS(INVALID_ARGUMENT, "`image` is null", tenon_module_load, them.device, NULL, 5, 0, &them.module);
    FAILS(INVALID_ARGUMENT, "`desc` is null", tenon_launch, them.kernel, NULL, NULL);
    FAILS(INVALID_ARGUMENT, "arguments are null", tenon_launch, them.kernel, NULL, &desc);
    FAILS(INVALID_ARGUMENT, "info->size", tenon_device_describe, them.device, &info);
    FAILS(INVALID_ARGUMENT, "lies outside", tenon_kernel_open, them.module, &kernel, &them.kernel);
    kernel.param_stride = 0;
    FAILS(INVALID_ARGUMENT, "stride", tenon_kernel_open, them.module, &kernel, &them.kernel);
    FAILS(UNSUPPORTED, "kind", tenon_memory_alloc, them.device, TENON_MEMORY_GLOBAL, 8, 0, &them.memory);
    CHECK(calls(NULL) == before);
    shut_down();
}

CASE(a_message_is_cut_to_fit_at_a_whole_character) {
    char text[32];
    tenon_error error = {sizeof error, 23, text, 0};
    uint32_t count;
    memset(text, '#', sizeof text);
    init();
    CHECK(tenon_devices("\xc3\xa9", NULL, 0, &count, &error) == TENON_NOT_FOUND);
    CHECK(IS(text, "no plugin is called \"") && text[23] == '#');
    CHECK(tenon_devices("alpha", NULL, 0, &count, &error) == TENON_OK && count == 2);
    CHECK(text[0] == 'n');
    CHECK(IS(tenon_status_name(TENON_BAD_POLICY), "BAD_POLICY"));
    CHECK(IS(tenon_status_name(-1), "UNKNOWN") && IS(tenon_status_name(99), "UNKNOWN"));
    shut_down();
}

static objects contested;
static int successes;

static void *release_all(void *number) {
    int won = !tenon_stream_release(contested.stream, NULL) +
              !tenon_event_destroy(contested.event, NULL) +
              !tenon_memory_free(contested.device, contested.memory, NULL) +
              !tenon_module_unload(contested.module, NULL);
    __atomic_fetch_add(&successes, won, __ATOMIC_SEQ_CST);
    return number;
}

CASE(of_threads_that_release_one_object_one_succeeds) {
    init();
    for (int i = 0; i < 20; i++)
        contested = objects_on(device_of("alpha")), on_threads(release_all);
    CHECK(successes == 80 && calls("stream_release") == 20 && calls("module_unload") == 20);
    shut_down();
}
