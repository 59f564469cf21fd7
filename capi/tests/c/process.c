// Exit and fork.

#include "host.h"

static objects them;
static bool driver_is_gone;
static int expected_shutdowns;
static uint32_t flag;

static void tear_the_driver_down(void) {
    driver_is_gone = true;
    CHECK(calls("shutdown") == expected_shutdowns);
}

// A driver that registers its teardown late: in init, and again at its first module.
static tenon_status driver(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)plugin, (void)out, (void)error;
    CHECK(!driver_is_gone);
    if ((IS(slot, "init") || IS(slot, "module_load")) && calls(slot) == 1)
        atexit(tear_the_driver_down);
    return TENON_OK;
}

static void after_the_driver(void) {
    uint32_t count;
    tenon_launch_desc desc = one_thread(&them.memory, 8);
    CHECK(driver_is_gone);
    FAILS(UNINITIALIZED, "exiting", tenon_launch, them.kernel, them.stream, &desc);
    FAILS(UNINITIALIZED, "exiting", tenon_fill, them.device, NULL, them.memory, 0, 1);
    FAILS(UNINITIALIZED, "exiting", tenon_devices, "alpha", NULL, 0, &count);
    release(them);
    shut_down();
    init();
    FAILS(UNINITIALIZED, "exiting", tenon_devices, "alpha", NULL, 0, &count);
    shut_down();
    _exit(0);
}

// The case passes only if `after_the_driver` runs.
static void exit_with(tenon_status (*behaviour)(const char *, const char *, void *, tenon_error *),
                      void (*last)(void), int shutdowns) {
    atexit(after_the_driver);
    hook = behaviour, expected_shutdowns = shutdowns;
    init();
    them = objects_on(device_of("alpha"));
    if (last)
        last();
    exit(2);
}

CASE(at_exit_an_idle_platform_shuts_down_before_its_driver) { exit_with(driver, NULL, 1); }

static tenon_status slow(const char *plugin, const char *slot, void *out, tenon_error *error) {
    if (IS(slot, "stream_query") && calls(slot) == 1)
        *(uint32_t *)out = 0;
    if (IS(slot, "device_close"))
        CHECK(calls("stream_query") == 2);
    return driver(plugin, slot, out, error);
}

CASE(exit_gives_queued_work_time_to_finish) { exit_with(slow, NULL, 1); }

static tenon_status busy(const char *plugin, const char *slot, void *out, tenon_error *error) {
    if (IS(slot, "stream_query"))
        *(uint32_t *)out = 0;
    return driver(plugin, slot, out, error);
}

CASE(exit_leaves_a_platform_whose_work_never_ends) { exit_with(busy, NULL, 0); }

static tenon_status draining(const char *plugin, const char *slot, void *out, tenon_error *error) {
    if (IS(slot, "pool_stats"))
        ((tenon_pool_stats *)out)->draining = 1;
    return driver(plugin, slot, out, error);
}

CASE(exit_leaves_a_platform_whose_released_stream_never_drains) { exit_with(draining, NULL, 0); }

static tenon_status stuck(const char *plugin, const char *slot, void *out, tenon_error *error) {
    if (IS(slot, "stream_sync"))
        __atomic_store_n(&flag, 1, __ATOMIC_SEQ_CST), wait_for(&flag, 2);
    return driver(plugin, slot, out, error);
}

static void *sync_for_ever(void *unused) {
    tenon_stream_sync(them.stream, NULL);
    return unused;
}

static void leave_a_thread_in_a_call(void) { in_background(sync_for_ever), wait_for(&flag, 1); }

CASE(exit_leaves_a_platform_that_a_thread_is_calling) {
    exit_with(stuck, leave_a_thread_in_a_call, 0);
}

// Runs after the program's other destructors, as a library's last words would.
static bool shuts_down_last;
__attribute__((destructor(102))) static void last_words(void) {
    if (shuts_down_last)
        shut_down();
}

static void launch_on_cpu(const void *kernel, uint64_t word, bool queued) {
    tenon_device *cpu = device_of("cpu");
    tenon_stream *stream = NULL;
    tenon_launch_desc desc = one_thread(&word, 8);
    if (queued)
        OK(tenon_stream_acquire, cpu, 0, &stream);
    OK(tenon_entry_launch, cpu, stream, kernel, &desc);
}

CASE(exit_may_come_from_inside_a_blocking_kernel) {
    init(), shuts_down_last = true;
    launch_on_cpu(leave, 0, false);
    CHECK(!"the kernel returned");
}

CASE(exit_may_come_from_inside_a_queued_kernel) {
    init();
    launch_on_cpu(leave, 0, true);
    wait_for(&flag, 1);
}

static void *spin_for_ever(void *unused) {
    launch_on_cpu(spin, (uintptr_t)&flag, false);
    return unused;
}

CASE(a_shutdown_from_an_exit_handler_succeeds_under_a_kernel) {
    init(), device_of("cpu"), atexit(shut_down);
    launch_on_cpu(leave, 0, false);
}

CASE(exit_does_not_wait_for_a_thread_in_a_kernel_that_never_ends) {
    init();
    in_background(spin_for_ever), wait_for(&flag, 1);
}

CASE(exit_does_not_wait_for_a_queued_kernel_that_never_ends) {
    init(), shuts_down_last = true;
    launch_on_cpu(spin, (uintptr_t)&flag, true), wait_for(&flag, 1);
}

static void bump_twice(void) {
    tenon_device *cpu = device_of("cpu");
    tenon_stream *stream;
    tenon_launch_desc desc = one_thread(NULL, 0);
    uint32_t before = counter_on(cpu);
    OK(tenon_entry_launch, cpu, NULL, &bump, &desc);
    OK(tenon_stream_acquire, cpu, 0, &stream);
    OK(tenon_entry_launch, cpu, stream, &bump, &desc);
    OK(tenon_stream_sync, stream);
    OK(tenon_stream_release, stream);
    CHECK(counter_on(cpu) == before + 2);
}

static void bump_and_pass(void) { bump_twice(), _exit(0); }

CASE(a_driverless_platform_works_after_its_exit_handler) {
    atexit(bump_and_pass);
    init(), bump_twice();
    exit(2);
}

static void use_what_was_inherited(void) {
    tenon_device_info info = {.size = sizeof info};
    uint32_t count;
    int before = calls(NULL);
    FAILS(FORKED, "alpha", tenon_device_describe, them.device, &info);
    FAILS(FORKED, "alpha", tenon_devices, "alpha", NULL, 0, &count);
    FAILS(FORKED, "alpha", tenon_memory_find, them.device, them.memory, NULL, NULL, NULL);
    FAILS(FORKED, "alpha", tenon_stream_sync, them.stream);
    release(them);
    bump_twice();
    shut_down(), init();
    FAILS(FORKED, "alpha", tenon_devices, "alpha", NULL, 0, &count);
    CHECK(calls(NULL) == before);
    release(objects_on(device_of("beta")));
    shut_down();
}

CASE(after_fork_only_a_driver_that_the_parent_started_is_refused) {
    init(), bump_twice();
    them = objects_on(device_of("alpha"));
    in_fork(use_what_was_inherited);
    OK(tenon_stream_sync, them.stream);
    bump_twice(), shut_down();
}

static tenon_device *busy_device;

static void *lease_and_launch(void *unused) {
    tenon_launch_desc desc = one_thread(NULL, 0);
    for (tenon_stream *stream; !__atomic_load_n(&flag, __ATOMIC_SEQ_CST); sched_yield()) {
        OK(tenon_stream_acquire, busy_device, 0, &stream);
        OK(tenon_entry_launch, busy_device, stream, &bump, &desc);
        OK(tenon_memory_free, busy_device, allocate(busy_device, 64));
        OK(tenon_stream_release, stream);
    }
    __atomic_fetch_add(&flag, 1, __ATOMIC_SEQ_CST);
    return unused;
}

static void do_nothing(void) {}

CASE(a_child_exits_or_shuts_down_whatever_other_threads_were_doing) {
    init(), bump_twice();
    busy_device = device_of("cpu");
    in_background(lease_and_launch), in_background(lease_and_launch);
    for (int i = 0; i < 40; i++)
        in_fork(i % 2 ? shut_down : do_nothing);
    __atomic_store_n(&flag, 1, __ATOMIC_SEQ_CST), wait_for(&flag, 3);
    shut_down();
}

static void restart_the_cpu(void) {
    uint32_t count;
    FAILS(FORKED, "another thread was using it", tenon_devices, "cpu", NULL, 0, &count);
    shut_down(), init(), bump_twice(), shut_down();
}

CASE(a_driverless_plugin_that_was_being_called_works_in_a_child_after_a_new_init) {
    init();
    in_background(spin_for_ever), wait_for(&flag, 1);
    in_fork(restart_the_cpu);
}

CASE(a_child_does_not_wait_for_work_that_its_parent_queued) {
    init();
    launch_on_cpu(spin, (uintptr_t)&flag, true), wait_for(&flag, 1);
    in_fork(shut_down), in_fork(do_nothing), in_fork(bump_twice);
    __atomic_store_n(&flag, 2, __ATOMIC_SEQ_CST);
    shut_down();
}

static tenon_subscriber *subscriber;

static void stay_in_the_callback(void *context, const tenon_activity *activity) {
    (void)context, (void)activity;
    if (!__atomic_exchange_n(&flag, 1, __ATOMIC_SEQ_CST))
        wait_for(&flag, 2);
}

static void *start_alpha(void *unused) { return device_of("alpha"), unused; }
static void unsubscribe(void) { OK(tenon_unsubscribe, subscriber); }

CASE(a_child_does_not_wait_for_a_subscriber_on_another_thread) {
    OK(tenon_subscribe, stay_in_the_callback, NULL, &subscriber);
    init();
    in_background(start_alpha), wait_for(&flag, 1);
    in_fork(unsubscribe);
}

static void *keep_the_locks_busy(void *unused) {
    while (!__atomic_load_n(&flag, __ATOMIC_SEQ_CST)) {
        tenon_program *program;
        const tenon_program_desc desc = {.size = sizeof desc};
        init(), device_of("alpha"), shut_down();
        OK(tenon_program_register, &desc, &program);
        OK(tenon_program_unregister, program);
        sched_yield();
    }
    __atomic_store_n(&flag, 2, __ATOMIC_SEQ_CST);
    return unused;
}

CASE(a_child_inherits_no_lock_from_another_thread) {
    init(), device_of("alpha");
    in_background(keep_the_locks_busy);
    for (int i = 0; i < 10; i++)
        in_fork(bump_and_pass);
    __atomic_store_n(&flag, 1, __ATOMIC_SEQ_CST), wait_for(&flag, 2);
    shut_down();
}
