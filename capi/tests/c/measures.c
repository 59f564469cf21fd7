// The time between events, free memory and a kernel's limits, which came with 1.1.

#include "host.h"

static tenon_memory_info memory = {.size = sizeof memory};
static tenon_kernel_info kernel = {.size = sizeof kernel};
static int64_t nanoseconds;

CASE(a_plugin_for_1_1_gives_its_measures) {
    tenon_event *timed;
    init();
    objects them = objects_on(device_of("gamma")), others = objects_on(device_of("beta"));
    OK(tenon_event_create, them.device, TENON_EVENT_TIMING, &timed);
    OK(tenon_event_elapsed, timed, timed, &nanoseconds);
    OK(tenon_device_memory_info, them.device, &memory);
    OK(tenon_kernel_describe, them.kernel, 99, &kernel);
    CHECK(nanoseconds == -44 && memory.free_size == 55 && memory.total_size == 66);
    CHECK(kernel.suggested_block_threads == 77 && kernel.max_block_threads == 88);
    CHECK(kernel.max_shared_size == 99);

    FAILS(INVALID_HANDLE, "another device", tenon_event_elapsed, timed, others.event, &nanoseconds);
    FAILS(INVALID_ARGUMENT, "is null", tenon_event_elapsed, timed, timed, NULL);
    FAILS(INVALID_ARGUMENT, "is null", tenon_device_memory_info, them.device, NULL);
    kernel.size = 0;
    FAILS(INVALID_ARGUMENT, "sizeof", tenon_kernel_describe, them.kernel, 0, &kernel);
    shut_down();
}

CASE(a_plugin_for_1_0_is_not_asked_for_what_came_later) {
    const char *why = "needs ABI 1.1; the plugin serves 1.0";
    tenon_event *timed;
    init();
    objects them = objects_on(device_of("alpha"));
    int before = calls(NULL);
    FAILS(UNSUPPORTED, why, tenon_event_create, them.device, TENON_EVENT_TIMING, &timed);
    FAILS(UNSUPPORTED, why, tenon_event_elapsed, them.event, them.event, &nanoseconds);
    FAILS(UNSUPPORTED, why, tenon_device_memory_info, them.device, &memory);
    FAILS(UNSUPPORTED, why, tenon_kernel_describe, them.kernel, 0, &kernel);
    CHECK(calls(NULL) == before);
    shut_down();
}

static tenon_status exaggerate(const char *plugin, const char *slot, void *out, tenon_error *e) {
    (void)plugin, (void)e;
    if (IS(slot, "memory_info"))
        ((tenon_memory_info *)out)->free_size = 67;
    if (IS(slot, "kernel_info"))
        ((tenon_kernel_info *)out)->suggested_block_threads = 89;
    return TENON_OK;
}

CASE(impossible_measures_are_errors) {
    init();
    objects them = objects_on(device_of("gamma"));
    hook = exaggerate;
    FAILS(FAILED, "67 of 66 bytes free", tenon_device_memory_info, them.device, &memory);
    FAILS(FAILED, "suggestion of 89 threads", tenon_kernel_describe, them.kernel, 0, &kernel);
    shut_down();
}
