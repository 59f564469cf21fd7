// The last shutdown, while other threads are still at work.

#include "host.h"

static objects them;
static const char *held_slot;
static uint32_t inside, may_return, returned, streams_are_busy;

static tenon_status hold(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)plugin, (void)error;
    if (IS(slot, "device_close"))
        CHECK(__atomic_load_n(&returned, __ATOMIC_SEQ_CST));
    if (IS(slot, "stream_query"))
        *(uint32_t *)out = !streams_are_busy;
    if (IS(slot, held_slot))
        __atomic_store_n(&inside, 1, __ATOMIC_SEQ_CST), wait_for(&may_return, 1);
    return TENON_OK;
}

static void *make_the_call(void *unused) {
    if (IS(held_slot, "memory_alloc"))
        allocate(them.device, 8);
    else if (IS(held_slot, "fill"))
        OK(tenon_fill, them.device, NULL, them.memory, 0, 8);
    else
        OK(tenon_stream_sync, them.stream);
    __atomic_store_n(&returned, 1, __ATOMIC_SEQ_CST);
    return unused;
}

// The plugin is left running, and the first shutdown after the call has returned closes it.
static void shut_down_under(const char *slot, tenon_status expected) {
    init();
    them = objects_on(device_of("alpha"));
    held_slot = slot, hook = hold;
    in_background(make_the_call), wait_for(&inside, 1);
    CHECK(tenon_shutdown(err()) == expected && calls("shutdown") == 0);
    CHECK(expected == TENON_OK || strstr(err()->message, "alpha: it is left running"));
    FAILS(UNINITIALIZED, "shut down", tenon_fill, them.device, NULL, them.memory, 0, 8);
    init();
    CHECK(tenon_shutdown(err()) == expected && calls("shutdown") == 0);
    __atomic_store_n(&may_return, 1, __ATOMIC_SEQ_CST), wait_for(&returned, 1);
    init(), shut_down();
    CHECK(calls("device_close") == 1 && calls("shutdown") == 1);
}

CASE(the_last_shutdown_frees_nothing_under_a_call_that_stays) {
    shut_down_under("memory_alloc", TENON_OK);
}

CASE(the_last_shutdown_fails_under_blocking_work) { shut_down_under("fill", TENON_WOULD_BLOCK); }

CASE(the_last_shutdown_fails_if_it_cannot_wait_for_queued_work) {
    streams_are_busy = 1;
    shut_down_under("stream_sync", TENON_WOULD_BLOCK);
}

static void *shut_down_slowly(void *unused) {
    shut_down();
    __atomic_store_n(&returned, 2, __ATOMIC_SEQ_CST);
    return unused;
}

CASE(the_last_shutdown_fails_while_an_earlier_one_waits_for_work) {
    for (streams_are_busy = 0; streams_are_busy < 2; streams_are_busy++) {
        inside = may_return = 0, returned = 1, held_slot = "device_close", hook = hold;
        // Alpha's turn comes only after beta has been closed.
        init(), objects_on(device_of("alpha")), allocate(device_of("beta"), 8);
        in_background(shut_down_slowly), wait_for(&inside, 1);
        init();
        CHECK(tenon_shutdown(err()) == (streams_are_busy ? TENON_WOULD_BLOCK : TENON_OK));
        __atomic_store_n(&may_return, 1, __ATOMIC_SEQ_CST), wait_for(&returned, 2);
    }
}

static tenon_status close_fails_with;

static tenon_status fail_close(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)plugin, (void)out;
    return IS(slot, "device_close") ? tenon_fail(error, close_fails_with, "cannot wait") : TENON_OK;
}

CASE(the_last_shutdown_reports_a_device_whose_work_may_go_on) {
    hook = fail_close, close_fails_with = TENON_FAILED;
    init(), allocate(device_of("alpha"), 8);
    CHECK(tenon_shutdown(err()) == TENON_FAILED && strstr(err()->message, "cannot wait"));
    close_fails_with = TENON_DEVICE_LOST;
    init(), allocate(device_of("alpha"), 8), shut_down();
    CHECK(calls("shutdown") == 2);

    // The plugin has given up on the work, so no later shutdown can know that it has ended.
    close_fails_with = TENON_WOULD_BLOCK;
    init(), allocate(device_of("alpha"), 8);
    CHECK(tenon_shutdown(NULL) == TENON_WOULD_BLOCK);
    init();
    CHECK(tenon_shutdown(err()) == TENON_WOULD_BLOCK && strstr(err()->message, "alpha: it closed"));
}

static void *start_beta(void *unused) {
    uint32_t count;
    FAILS(UNINITIALIZED, "not initialised", tenon_devices, "beta", NULL, 0, &count);
    __atomic_store_n(&returned, 2, __ATOMIC_SEQ_CST);
    return unused;
}

CASE(the_last_shutdown_is_not_put_off_by_a_thread_that_asks_for_devices) {
    init(), allocate(device_of("alpha"), 8);
    held_slot = "init", returned = 1, hook = hold;
    in_background(start_beta), wait_for(&inside, 1);
    shut_down();
    CHECK(calls("device_close") == 1 && calls("shutdown") == 1);
    __atomic_store_n(&may_return, 1, __ATOMIC_SEQ_CST), wait_for(&returned, 2);
    CHECK(calls("shutdown") == 2);
}
