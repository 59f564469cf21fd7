// Init and shutdown, first use, and plugins that fail.

#include <dlfcn.h>

#include "host.h"

static tenon_device *found[64];
static uint32_t count;

CASE(nothing_is_loaded_before_it_is_needed) {
    tenon_plugin_info info = {.size = sizeof info};
    init();
    OK(tenon_plugin_count, &count);
    OK(tenon_plugin_describe, 0, &info);
    CHECK(count >= 5 && IS(info.name, "alpha") && info.abi_major == 1 && !info.reason);
    FAILS(INVALID_ARGUMENT, "no plugin", tenon_plugin_describe, count, &info);
    CHECK(!is_mapped("/plugins/"));

    OK(tenon_program_devices, cpu_program, found, 64, &count);
    CHECK(count == 4 && calls(NULL) == 0 && !is_mapped("alpha.so"));
    tenon_device_info about = {.size = sizeof about};
    OK(tenon_device_describe, device_of("beta"), &about);
    CHECK(calls("init") == 1 && calls("device_open") == 0 && !is_mapped("alpha.so"));
    shut_down();
}

CASE(a_refused_plugin_is_an_error_and_is_never_mapped) {
    init();
    FAILS(PLUGIN_REFUSED, "future.so", tenon_devices, "future", found, 64, &count);
    CHECK(count == 0 && strstr(err()->message, "9.0") && !is_mapped("future.so"));
    FAILS(NOT_FOUND, "no plugin is called \"absent\"", tenon_devices, "absent", found, 64, &count);
    shut_down();
}

CASE(a_bad_policy_fails_init_which_is_not_counted) {
    setenv("TENON_POLICY", "/no/such/policy.toml", 1);
    FAILS(BAD_POLICY, "/no/such/policy.toml", tenon_init, 1, 0);
    CHECK(tenon_shutdown(NULL) == TENON_UNINITIALIZED);
}

static const char *failing;

static tenon_status no_driver(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)out;
    if (IS(slot, "init") && (!failing || IS(plugin, failing)))
        return tenon_fail_vendor(error, TENON_NO_DRIVER, 35, "install the driver");
    return TENON_OK;
}

CASE(a_failing_plugin_in_any_position_leaves_the_others_usable) {
    const char *names[] = {"alpha", "beta", "gamma"}, *name;
    hook = no_driver;
    for (int i = 0; i < 3; i++) {
        int mocks = 0, inits = calls("init");
        failing = names[i];
        init();
        OK(tenon_devices, NULL, found, 64, &count);
        for (uint32_t d = 0; d < count; d++) {
            OK(tenon_device_platform, found[d], &name, NULL);
            CHECK(!IS(name, failing));
            if (IS(name, names[(i + 1) % 3]) || IS(name, names[(i + 2) % 3]))
                mocks++, release(objects_on(found[d]));
        }
        // The failure is remembered, until the shutdown.
        FAILS(NO_DRIVER, "install the driver", tenon_devices, failing, found, 64, &count);
        CHECK(mocks == 4 && err()->vendor_code == 35 && calls("init") == inits + 3);
        shut_down();
    }
}

CASE(with_no_device_the_error_tells_of_each_plugin) {
    hook = no_driver;
    init();
    FAILS(NO_DRIVER, "alpha: init: install", tenon_image_devices, "mock1", 5, found, 64, &count);
    CHECK(strstr(err()->message, "gamma: init: install") && !is_mapped("cpu.so"));
    shut_down();
}

CASE(init_and_shutdown_are_counted) {
    FAILS(UNINITIALIZED, "not initialised", tenon_devices, NULL, found, 64, &count);
    init(), init();
    objects them = objects_on(device_of("alpha"));
    shut_down();
    OK(tenon_stream_sync, them.stream);
    CHECK(calls("shutdown") == 0);
    shut_down();
    CHECK(calls("device_close") == 1 && calls("shutdown") == 1);

    CHECK(tenon_shutdown(err()) == TENON_UNINITIALIZED && strstr(err()->message, "more often"));
    FAILS(UNINITIALIZED, "not initialised", tenon_stream_sync, them.stream);
    FAILS(UNINITIALIZED, "not initialised", tenon_memory_free, them.device, them.memory);
    init();
    release(objects_on(device_of("alpha")));
    FAILS(INVALID_HANDLE, "stale", tenon_device_open, them.device, NULL);
    shut_down();
}

// Takes long enough at each first use for all racers to arrive.
static tenon_status slow_start(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)plugin, (void)out, (void)error;
    if (IS(slot, "init") || IS(slot, "device_open") || IS(slot, "module_load") || IS(slot, "kernel_open"))
        usleep(50000);
    return TENON_OK;
}

static const char mock_image[] = "mock1";
static char kernel;

static void *first_use(void *number) {
    tenon_launch_desc desc = one_thread(NULL, 0);
    init();
    found[(intptr_t)number] = device_of("alpha");
    OK(tenon_entry_launch, found[(intptr_t)number], NULL, &kernel, &desc);
    return NULL;
}

static const tenon_image images[] = {{mock_image, mock_image + 5}};
static const tenon_entry entries[] = {TENON_BARE_KERNEL_ENTRY(kernel)};
TENON_PROGRAM(program, images, entries);

CASE(racers_to_first_use_see_one_platform_and_do_the_work_once) {
    hook = slow_start;
    on_threads(first_use);
    for (int i = 0; i < THREADS; i++)
        CHECK(found[i] == found[0]);
    CHECK(calls("init") == 1 && calls("device_open") == 1);
    CHECK(calls("module_load") == 1 && calls("kernel_open") == 1);
    for (int i = 0; i < THREADS; i++)
        shut_down();
    CHECK(calls("shutdown") == 1 && calls("device_close") == 1);
}

static uint32_t arrived;

static tenon_status fail_slowly(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)plugin, (void)out;
    if (!IS(slot, failing))
        return TENON_OK;
    wait_for(&arrived, THREADS), usleep(300000);
    return tenon_fail(error, TENON_FAILED, "not today");
}

static void *fail_to_launch(void *number) {
    tenon_launch_desc desc = one_thread(NULL, 0);
    __atomic_fetch_add(&arrived, 1, __ATOMIC_SEQ_CST);
    FAILS(FAILED, "not today", tenon_entry_launch, found[0], NULL, &kernel, &desc);
    return number;
}

CASE(racers_share_a_failure_and_a_later_call_tries_again) {
    const char *slots[] = {"device_open", "module_load", "kernel_open"};
    init(), found[0] = device_of("alpha"), hook = fail_slowly;
    for (int i = 0; i < 3; i++) {
        failing = slots[i], arrived = 0;
        on_threads(fail_to_launch);
        CHECK(calls(failing) == 1);
        fail_to_launch(NULL);
        CHECK(calls(failing) == 2);
    }
    shut_down();
}

static const char *held_slot;
static uint32_t leader_is_held, leader_may_go, racers_done;

// Holds the first thread that reaches `held_slot`, as the loader's lock would.
static tenon_status hold_first(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)plugin, (void)out, (void)error;
    if (IS(slot, held_slot) && !__atomic_exchange_n(&leader_is_held, 1, __ATOMIC_SEQ_CST))
        wait_for(&leader_may_go, 1);
    return TENON_OK;
}

static void *race(void *unused) {
    first_use(NULL), shut_down();
    __atomic_fetch_add(&racers_done, 1, __ATOMIC_SEQ_CST);
    return unused;
}

static void hold_a_racer_in(const char *slot) {
    held_slot = slot, leader_is_held = leader_may_go = racers_done = 0, hook = hold_first;
    in_background(race), wait_for(&leader_is_held, 1);
}

// Called by the constructor of hook.so.
void mock_in_constructor(void) { first_use((void *)1); }

CASE(a_constructor_does_not_wait_for_the_thread_that_is_starting) {
    const char *slots[] = {"init", "device_open", "module_load", "kernel_open"};
    for (int i = 0; i < 4; i++) {
        int before = calls(slots[i]);
        hold_a_racer_in(slots[i]);
        // If the constructor waited, this racer's time would run out first, and it would take over.
        in_background(race), usleep(100000);
        void *library = dlopen("./hook.so", RTLD_NOW);
        CHECK(library && dlclose(library) == 0 && calls(slots[i]) == before + 2);
        __atomic_store_n(&leader_may_go, 1, __ATOMIC_SEQ_CST), wait_for(&racers_done, 2);
        CHECK(found[0] == found[1]);
        shut_down();
    }
    CHECK(calls("init") == calls("shutdown") && calls("device_open") == calls("device_close"));
}

CASE(a_waiter_takes_over_from_a_thread_that_is_stuck_starting) {
    hold_a_racer_in("init");
    first_use((void *)1);
    __atomic_store_n(&leader_may_go, 1, __ATOMIC_SEQ_CST), wait_for(&racers_done, 1);
    CHECK(found[0] == found[1] && calls("init") == 2 && calls("shutdown") == 1);
    shut_down();
}

static void ask_for_alpha(void) {
    FAILS(FORKED, "alpha", tenon_devices, "alpha", NULL, 0, &count);
    release(objects_on(device_of("beta")));
    shut_down();
}

CASE(a_child_does_not_use_a_plugin_that_another_thread_was_starting) {
    hold_a_racer_in("init");
    in_fork(ask_for_alpha);
    __atomic_store_n(&leader_may_go, 1, __ATOMIC_SEQ_CST), wait_for(&racers_done, 1);
}

static void *cycle(void *number) {
    tenon_launch_desc desc = one_thread(NULL, 0);
    for (int i = 0; i < 20; i++) {
        init();
        release(objects_on(device_of("alpha")));
        OK(tenon_entry_launch, device_of("cpu"), NULL, &bump, &desc);
        shut_down();
    }
    return number;
}

CASE(threads_start_use_and_stop_the_runtime_at_once) {
    on_threads(cycle);
    CHECK(calls("init") == calls("shutdown") && calls("device_open") == calls("device_close"));
}

CASE(a_program_that_needs_a_newer_runtime_is_refused) {
    uint16_t major, minor;
    char needs[32], provides[48];
    tenon_version(&major, &minor);
    CHECK(major == TENON_ABI_MAJOR && minor == TENON_ABI_MINOR);
    snprintf(needs, sizeof needs, "needs Tenon %d.%d", major, minor + 1);
    snprintf(provides, sizeof provides, "/libtenon.so.1 provides %d.%d", major, minor);
    FAILS(VERSION_MISMATCH, needs, tenon_init, major, minor + 1);
    CHECK(strstr(err()->message, provides));
    FAILS(VERSION_MISMATCH, provides, tenon_init, major + 1, 0);
    FAILS(VERSION_MISMATCH, provides, tenon_init, 0, 0);
    CHECK(tenon_shutdown(NULL) == TENON_UNINITIALIZED);
    OK(tenon_init, major, 0);
    shut_down();
}
