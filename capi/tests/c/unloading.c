// A program's module is unloaded when its own work has ended, and no sooner.

#include "host.h"

static char kernels[2];
static uint32_t globals[2];
static tenon_program *programs[2];
static tenon_device *device;
static tenon_stream *stream;
static bool streams_are_busy, events_are_pending, events_fail;
static uint32_t hold_launches, inside, returned;

static tenon_status answer(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)plugin;
    if (IS(slot, "stream_query"))
        *(uint32_t *)out = !streams_are_busy;
    if (IS(slot, "event_query"))
        *(uint32_t *)out = !events_are_pending;
    if (IS(slot, "event_record") && events_fail)
        return tenon_fail(error, TENON_FAILED, "no record");
    if (IS(slot, "launch") && __atomic_exchange_n(&hold_launches, 0, __ATOMIC_SEQ_CST))
        __atomic_store_n(&inside, 1, __ATOMIC_SEQ_CST), wait_for(&inside, 2);
    return TENON_OK;
}

static void launch(int program, tenon_stream *on) {
    tenon_launch_desc desc = one_thread(NULL, 0);
    OK(tenon_entry_launch, device, on, &kernels[program], &desc);
}

// Two programs, both loaded, and a stream that says that it is busy.
static void set_up(void) {
    static const char text[] = "mock1";
    const tenon_image image = {text, text + 5};
    init(), hook = answer, device = device_of("alpha");
    for (int i = 0; i < 2; i++) {
        const tenon_entry entries[] = {TENON_BARE_KERNEL_ENTRY(kernels[i]), TENON_GLOBAL_ENTRY(globals[i])};
        const tenon_program_desc desc = {sizeof desc, 0, &image, entries, 1, 2, sizeof image,
                                         sizeof *entries, sizeof(tenon_param), 0};
        OK(tenon_program_register, &desc, &programs[i]);
        launch(i, NULL);
    }
    OK(tenon_stream_acquire, device, 0, &stream);
    streams_are_busy = events_are_pending = true;
}

static void count_ends(void *count, const tenon_activity *activity) {
    *(int *)count += activity->kind == TENON_ACTIVITY_MODULE && activity->phase == TENON_PHASE_END;
}

// Unregisters the first program, whose module must go exactly when its events have finished.
static void expect_it_to_wait_for_its_work(void) {
    static int ends;
    tenon_subscriber *subscriber;
    OK(tenon_subscribe, count_ends, &ends, &subscriber);
    OK(tenon_program_unregister, programs[0]);
    launch(1, NULL);
    CHECK(calls("module_unload") == 0 && ends == 0);
    events_are_pending = false;
    launch(1, NULL);
    CHECK(calls("module_unload") == 1 && ends == 1 && calls("event_destroy") == calls("event_create"));
    shut_down();
}

CASE(a_module_is_not_unloaded_under_queued_work) {
    set_up(), launch(0, stream);
    expect_it_to_wait_for_its_work();
}

CASE(a_module_is_not_unloaded_under_work_on_a_released_stream) {
    set_up();
    for (int i = 0; i < 3; i++) {
        launch(0, stream);
        OK(tenon_stream_release, stream);
        OK(tenon_stream_acquire, device, 0, &stream);
    }
    expect_it_to_wait_for_its_work();
}

CASE(a_module_is_not_unloaded_under_a_copy_to_its_global) {
    uint64_t address;
    set_up();
    OK(tenon_entry_global, device, &globals[0], &address);
    OK(tenon_copy_to_device, device, stream, address, &globals[0], sizeof globals[0]);
    expect_it_to_wait_for_its_work();
}

CASE(a_module_does_not_wait_for_later_work_on_its_stream) {
    set_up(), launch(0, stream), launch(1, stream);
    CHECK(calls("event_record") == 1);
    events_are_pending = false;
    OK(tenon_program_unregister, programs[0]);
    CHECK(calls("module_unload") == 1 && calls("event_record") == 1);
    shut_down();
}

CASE(a_module_does_not_wait_for_an_event_that_its_stream_waits_for) {
    tenon_event *event;
    set_up(), launch(0, stream);
    OK(tenon_event_create, device, 0, &event);
    OK(tenon_stream_wait_event, stream, event);
    CHECK(calls("event_record") == 1);
    shut_down();
}

CASE(steady_work_records_no_event_and_markers_are_reused) {
    set_up();
    for (int i = 0; i < 10; i++) {
        launch(i % 2, stream), launch(i % 2, stream);
        OK(tenon_stream_sync, stream);
        OK(tenon_stream_release, stream);
        OK(tenon_stream_acquire, device, 0, &stream);
    }
    CHECK(calls("event_create") == 0 && calls("stream_query") == 0);
    events_are_pending = false;
    for (int i = 0; i < 10; i++)
        launch(i % 2, stream);
    CHECK(calls("event_create") == 2);
    shut_down();
}

CASE(a_module_whose_work_cannot_be_followed_stays_loaded) {
    set_up(), launch(0, stream);
    events_fail = true;
    OK(tenon_stream_release, stream);
    events_are_pending = false;
    OK(tenon_program_unregister, programs[0]);
    CHECK(calls("module_unload") == 0);
    shut_down();
}

static void *launch_the_second(void *unused) {
    launch(1, NULL);
    __atomic_store_n(&returned, 1, __ATOMIC_SEQ_CST);
    return unused;
}

CASE(a_blocking_launch_holds_only_its_own_module) {
    set_up(), launch(1, stream);
    hold_launches = 1;
    in_background(launch_the_second), wait_for(&inside, 1);
    OK(tenon_program_unregister, programs[0]);
    CHECK(calls("module_unload") == 1);
    OK(tenon_stream_sync, stream);
    OK(tenon_program_unregister, programs[1]);
    CHECK(calls("module_unload") == 1);
    __atomic_store_n(&inside, 2, __ATOMIC_SEQ_CST), wait_for(&returned, 1);
    CHECK(calls("module_unload") == 2);
    shut_down();
}
