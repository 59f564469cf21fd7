// Init and shutdown, first use, and plugins that fail.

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

// Holds each racer in the plugin until all are there, which a once-guard would never allow.
static tenon_status crowd(const char *plugin, const char *slot, void *out, tenon_error *error) {
    static const char *slots[] = {"init", "device_open", "module_load", "kernel_open"};
    static uint32_t arrived[4];
    (void)plugin, (void)out, (void)error;
    for (int i = 0; i < 4; i++) {
        if (IS(slot, slots[i])) {
            __atomic_fetch_add(&arrived[i], 1, __ATOMIC_SEQ_CST);
            wait_for(&arrived[i], THREADS);
        }
    }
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

CASE(racers_to_first_use_see_one_platform_and_release_the_rest) {
    hook = crowd;
    on_threads(first_use);
    for (int i = 0; i < THREADS; i++)
        CHECK(found[i] == found[0]);
    CHECK(calls("shutdown") == THREADS - 1 && calls("device_close") == THREADS - 1);
    CHECK(calls("module_unload") == THREADS - 1 && calls("kernel_close") == THREADS - 1);
    for (int i = 0; i < THREADS; i++)
        shut_down();
    CHECK(calls("shutdown") == THREADS && calls("device_close") == THREADS);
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

static uint32_t inside, may_return, returned;

static tenon_status hold(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)plugin, (void)out, (void)error;
    if (IS(slot, "device_close"))
        CHECK(!"closed under a call");
    if (IS(slot, "memory_alloc"))
        __atomic_store_n(&inside, 1, __ATOMIC_SEQ_CST), wait_for(&may_return, 1);
    return TENON_OK;
}

static void *slow_call(void *unused) {
    allocate(found[0], 8);
    __atomic_store_n(&returned, 1, __ATOMIC_SEQ_CST);
    return unused;
}

CASE(the_last_shutdown_frees_nothing_under_a_call_that_stays) {
    hook = hold;
    init();
    found[0] = device_of("alpha");
    in_background(slow_call);
    wait_for(&inside, 1);
    shut_down();
    __atomic_store_n(&may_return, 1, __ATOMIC_SEQ_CST);
    wait_for(&returned, 1);
    CHECK(calls("shutdown") == 0);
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
