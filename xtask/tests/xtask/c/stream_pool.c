// Tests of tenon/stream_pool.h, over streams that are busy for as long as a test says.

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/select.h>

// The pool's sleeps are counted, so that a test knows when a thread is waiting and for how long it
// has polled. With `skips_pauses`, its pauses take no time.
static atomic_int waits, paused_microseconds, skips_pauses;

static int counted_wait(pthread_cond_t *condition, pthread_mutex_t *lock) {
    waits++;
    return pthread_cond_wait(condition, lock);
}

static int counted_pause(struct timeval *time) {
    paused_microseconds += (int)(time->tv_sec * 1000000 + time->tv_usec);
    return skips_pauses ? 0 : select(0, NULL, NULL, NULL, time);
}

#undef pthread_cond_wait
#undef select
#define pthread_cond_wait counted_wait
#define select(count, reads, writes, errors, time) counted_pause(time)
#include <tenon/stream_pool.h>

#include "expect.h"

struct tenon_stream {
    atomic_int busy, holders, query_status, sync_status, resets;
    atomic_int failing_syncs; // If not 0, `sync_status` is cleared after so many.
};

// A status that the pool does not know is a failure like any other.
static const tenon_status failures[] = {TENON_FAILED, -1, TENON_DEVICE_LOST + 1};
enum { FAILURES = sizeof failures / sizeof *failures };

static tenon_stream_pool pool;
static atomic_int alive, synced, create_status, hold_create, queries, reset_status;

static tenon_status create(tenon_device *device, tenon_stream **stream, tenon_error *error) {
    (void)device;
    while (hold_create)
        sched_yield();
    // Only the next one fails.
    tenon_status status = atomic_exchange(&create_status, TENON_OK);
    if (status)
        return tenon_fail(error, status, "the driver said no");
    *stream = calloc(1, sizeof **stream);
    alive++;
    return TENON_OK;
}

static void destroy(tenon_device *device, tenon_stream *stream) {
    (void)device;
    EXPECT(!stream->busy);
    free(stream);
    alive--;
}

static tenon_status query(tenon_device *device, tenon_stream *stream, uint32_t *done,
                          tenon_error *error) {
    (void)device, (void)error;
    // A busy count above 1 is work that finishes after so many polls.
    int busy = stream->busy;
    queries++;
    if (busy > 1)
        stream->busy = busy == 2 ? 0 : busy - 1;
    *done = !busy;
    return stream->query_status;
}

static tenon_status finish(tenon_device *device, tenon_stream *stream, tenon_error *error) {
    (void)device, (void)error;
    // A wait that fails takes no effect.
    tenon_status status = stream->sync_status;
    if (stream->failing_syncs && --stream->failing_syncs == 0)
        stream->sync_status = TENON_OK;
    if (status)
        return status;
    stream->busy = 0;
    synced++;
    return stream->query_status == TENON_DEVICE_LOST ? TENON_DEVICE_LOST : TENON_OK;
}

static const tenon_stream_ops ops = {create, destroy, query, finish};

static void open_pool(uint32_t limit) {
    EXPECT(tenon_stream_pool_init(&pool, NULL, &ops, limit, 2, NULL) == TENON_OK);
}

static tenon_pool_stats stats(void) {
    tenon_pool_stats now = {.size = sizeof now};
    EXPECT(tenon_stream_pool_stats(&pool, &now, NULL) == TENON_OK);
    return now;
}

static tenon_stream *acquire(void) {
    tenon_stream *stream;
    EXPECT(tenon_stream_pool_acquire(&pool, 0, &stream, NULL) == TENON_OK);
    return stream;
}

static tenon_status try_acquire(uint32_t flags) {
    tenon_stream *stream;
    return tenon_stream_pool_acquire(&pool, flags, &stream, NULL);
}

static void release(tenon_stream *stream, int busy) {
    stream->busy = busy;
    EXPECT(tenon_stream_pool_release(&pool, stream) == TENON_OK);
}

// The stream of a blocking call.
static tenon_stream *begin(void) {
    tenon_stream *queue;
    EXPECT(tenon_stream_pool_begin(&pool, NULL, &queue, NULL) == TENON_OK);
    return queue;
}

static tenon_status end(tenon_stream *queue, tenon_status queued) {
    return tenon_stream_pool_end(&pool, NULL, queue, queued, NULL);
}

static pthread_t spawn(void *(*run)(void *)) {
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, run, NULL) == 0);
    return thread;
}

static void *join(pthread_t thread) {
    void *result;
    EXPECT(pthread_join(thread, &result) == 0);
    return result;
}

static void *acquirer(void *unused) {
    (void)unused;
    return acquire();
}

static pthread_t spawn_acquirer(void) {
    uint32_t before = stats().leased;
    pthread_t thread = spawn(acquirer);
    while (stats().leased == before)
        sched_yield();
    return thread;
}

static void streams_are_made_on_demand_and_reused(void) {
    open_pool(UINT32_MAX);
    EXPECT(alive == 0 && stats().streams == 0);
    tenon_stream *first = acquire(), *second = acquire();
    EXPECT(first != second && alive == 2);
    release(first, 0);
    EXPECT(stats().idle == 1 && acquire() == first);
    release(second, 1);
    second->busy = 0;
    EXPECT(acquire() == second && alive == 2);
}

static void the_limit_is_exact(void) {
    EXPECT(tenon_stream_pool_init(&pool, NULL, &ops, 0, 0, NULL) == TENON_INVALID_ARGUMENT);
    open_pool(37);
    tenon_stream *leases[37];
    for (int i = 0; i < 37; i++)
        leases[i] = acquire();
    EXPECT(try_acquire(0) == TENON_POOL_EXHAUSTED);
    EXPECT(try_acquire(TENON_ACQUIRE_NO_WAIT) == TENON_POOL_EXHAUSTED);
    for (int i = 0; i < 37; i++)
        release(leases[i], i % 2);
    EXPECT(alive == 37 && stats().leased == 0 && stats().draining == 18 && stats().idle == 19);
    EXPECT(try_acquire(2) == TENON_UNSUPPORTED);
}

static void a_busy_stream_is_not_leased_again(void) {
    open_pool(2);
    tenon_stream *busy = acquire();
    release(busy, 1);
    EXPECT(acquire() != busy);
    EXPECT(try_acquire(TENON_ACQUIRE_NO_WAIT) == TENON_WOULD_BLOCK && stats().leased == 1);
}

static void a_waiter_is_a_lease_and_gets_the_first_stream_to_drain(void) {
    open_pool(3);
    tenon_stream *stuck = acquire(), *quick = acquire(), *held = acquire();
    release(stuck, 1);
    release(quick, 1);
    pthread_t first = spawn_acquirer(), second = spawn_acquirer();
    EXPECT(try_acquire(0) == TENON_POOL_EXHAUSTED);
    quick->busy = 0;
    EXPECT(join(first) == quick);
    release(held, 0);
    EXPECT(join(second) == held);
}

static void a_newcomer_does_not_take_a_waiters_stream(void) {
    open_pool(2);
    tenon_stream *stuck = acquire(), *held = acquire();
    release(stuck, 1);
    pthread_t waiter = spawn_acquirer();
    release(held, 0);
    EXPECT(try_acquire(TENON_ACQUIRE_NO_WAIT) == TENON_WOULD_BLOCK);
    EXPECT(join(waiter) == held);
}

static void a_slow_driver_holds_up_no_other_call(void) {
    open_pool(2);
    tenon_stream *held = acquire();
    hold_create = 1;
    pthread_t maker = spawn_acquirer();
    release(held, 0);
    EXPECT(acquire() == held && stats().streams == 2);
    hold_create = 0;
    EXPECT(join(maker) != held);
}

static void a_failed_creation_takes_no_lease(void) {
    open_pool(1);
    for (int i = 0; i < 2 * FAILURES; i++) {
        create_status = failures[i / 2];
        EXPECT(try_acquire(i % 2 ? TENON_ACQUIRE_NO_WAIT : 0) == failures[i / 2]);
        EXPECT(stats().leased == 0 && stats().streams == 0);
    }
    acquire();
}

// Gives the stream of a blocking call, or null if there is none.
static void *beginner(void *unused) {
    tenon_stream *queue;
    return tenon_stream_pool_begin(&pool, NULL, &queue, NULL) == TENON_OK ? queue : unused;
}

static void await_waits(int count) {
    while (waits < count)
        sched_yield();
}

static void a_failed_creation_leaves_its_place_to_a_blocking_call_that_waits(void) {
    open_pool(1);
    begin();
    hold_create = 1;
    create_status = TENON_OUT_OF_MEMORY;
    pthread_t failing = spawn(beginner);
    while (stats().blocking_streams < 2)
        sched_yield();
    pthread_t waiter = spawn(beginner);
    await_waits(1);
    hold_create = 0;
    EXPECT(!join(failing) && join(waiter));
}

static void a_blocking_call_that_is_woken_in_vain_waits_again(void) {
    open_pool(1);
    begin();
    tenon_stream *last = begin();
    pthread_t waiter = spawn(beginner);
    await_waits(1);
    // This wakes every waiter, and frees no stream for a blocking call.
    create_status = TENON_FAILED;
    EXPECT(try_acquire(0) == TENON_FAILED);
    while (waits < 2 && alive == 2)
        sched_yield();
    EXPECT(alive == 2 && end(last, TENON_OK) == TENON_OK && join(waiter) == last);
}

static void a_failing_query_ends_the_wait(void) {
    open_pool(1);
    tenon_stream *stream = acquire();
    release(stream, 1);
    for (int i = 0; i < FAILURES; i++) {
        stream->query_status = failures[i];
        EXPECT(try_acquire(0) == failures[i] && stats().leased == 0 && stats().draining == 1);
    }
    stream->query_status = TENON_DEVICE_LOST;
    EXPECT(acquire() == stream);
    EXPECT(tenon_stream_pool_destroy(&pool, NULL) == TENON_DEVICE_LOST && alive == 0);
}

static void blocking_calls_need_no_lease(void) {
    open_pool(1);
    tenon_stream *leased = acquire(), *queue;
    EXPECT(tenon_stream_pool_begin(&pool, leased, &queue, NULL) == TENON_OK && queue == leased);
    EXPECT(tenon_stream_pool_end(&pool, leased, queue, TENON_OK, NULL) == TENON_OK && synced == 0);
    EXPECT(tenon_stream_pool_begin(&pool, NULL, &queue, NULL) == TENON_OK && queue != leased);
    EXPECT(tenon_stream_pool_end(&pool, NULL, queue, TENON_FAILED, NULL) == TENON_FAILED);
    EXPECT(synced == 1 && stats().streams == 1 && stats().blocking_streams == 1);
}

static void destroying_waits_for_leased_and_released_streams(void) {
    open_pool(2);
    acquire()->busy = 1;
    release(acquire(), 1);
    EXPECT(tenon_stream_pool_destroy(&pool, NULL) == TENON_OK && synced == 2 && alive == 0);
}

static void a_blocking_call_whose_wait_fails_ends_only_with_its_work(void) {
    open_pool(1);
    for (int i = 0; i < FAILURES; i++) {
        tenon_stream *queue = begin();
        queue->busy = 5;
        queue->sync_status = failures[i];
        EXPECT(end(queue, TENON_OK) == failures[i] && !queue->busy);
    }
    tenon_stream *queue = begin();
    queue->busy = 1;
    queue->query_status = TENON_DEVICE_LOST;
    EXPECT(end(queue, TENON_OK) == TENON_DEVICE_LOST);
}

static void a_later_wait_that_succeeds_needs_no_query(void) {
    open_pool(1);
    for (int i = 0; i < FAILURES; i++) {
        tenon_stream *queue = begin();
        queue->busy = 1;
        queue->sync_status = queue->query_status = failures[i];
        queue->failing_syncs = 4;
        EXPECT(end(queue, TENON_OK) == failures[i] && !queue->busy);
    }
}

static void a_query_that_fails_is_not_believed(void) {
    open_pool(1);
    for (int i = 0; i < FAILURES; i++) {
        // The stream is not busy, so each query says "done" as it fails.
        tenon_stream *queue = begin();
        queue->sync_status = queue->query_status = failures[i];
        queue->failing_syncs = 4;
        EXPECT(end(queue, TENON_OK) == failures[i] && synced == i + 1);
    }
}

static void work_that_was_queued_in_part_is_waited_for(void) {
    open_pool(1);
    tenon_stream *queue = begin();
    queue->busy = 5;
    queue->sync_status = TENON_FAILED;
    EXPECT(end(queue, TENON_OUT_OF_MEMORY) == TENON_OUT_OF_MEMORY && !queue->busy);
}

static void destroying_outlasts_a_wait_that_fails(void) {
    open_pool(1);
    tenon_stream *stream = acquire();
    stream->busy = 5;
    stream->sync_status = TENON_FAILED;
    EXPECT(tenon_stream_pool_destroy(&pool, NULL) == TENON_FAILED && alive == 0);
}

static int has_paused_for_about_5_s(void) {
    return paused_microseconds > 4000000 && paused_microseconds < 6000000;
}

static void a_dead_driver_fails_a_blocking_call_and_its_streams_are_not_destroyed(void) {
    open_pool(2);
    skips_pauses = 1;
    tenon_stream *leased = acquire(), *queue = begin();
    queue->sync_status = queue->query_status = TENON_FAILED;
    EXPECT(end(queue, TENON_BAD_DRIVER) == TENON_BAD_DRIVER);
    // A later stream that does answer says nothing about this one.
    acquire();
    leased->sync_status = leased->query_status = TENON_FAILED;
    EXPECT(tenon_stream_pool_destroy(&pool, NULL) == TENON_WOULD_BLOCK && alive == 3);
    EXPECT(has_paused_for_about_5_s());
}

static void succeed(int signal_number) {
    _Exit(signal_number == SIGABRT && has_paused_for_about_5_s() ? 0 : 1);
}

static void a_blocking_call_aborts_if_the_driver_never_answers(void) {
    open_pool(1);
    skips_pauses = 1;
    tenon_stream *queue = begin();
    queue->sync_status = queue->query_status = TENON_FAILED;
    signal(SIGABRT, succeed);
    end(queue, TENON_OK);
    _Exit(1);
}

static tenon_status reset(tenon_device *device, tenon_stream *stream, tenon_error *error) {
    (void)device, (void)error;
    // This would deadlock if the pool held its lock.
    EXPECT(!stream->busy && stats().leased == 1);
    stream->resets++;
    return reset_status;
}

static void a_stream_is_reset_between_leases(void) {
    open_pool(1);
    tenon_stream_pool_set_reset(&pool, reset);
    tenon_stream *stream = acquire();
    EXPECT(stream->resets == 0);
    release(stream, 4);
    EXPECT(acquire() == stream && stream->resets == 1);
    release(stream, 0);
    reset_status = TENON_FAILED;
    EXPECT(try_acquire(0) == TENON_FAILED && stats().leased == 0);
    reset_status = TENON_OK;
    EXPECT(acquire() == stream && stream->resets == 3);
}

static void busy_streams_cost_each_later_lease_a_bounded_number_of_queries(void) {
    enum { COUNT = 2000 };
    static tenon_stream *streams[COUNT];
    open_pool(COUNT);
    for (int i = 0; i < COUNT; i++)
        release(streams[i] = acquire(), 1);
    EXPECT(queries <= 65 * COUNT);
    // A full pool asks them all, and finds the one that has drained wherever it stands.
    for (int i = 0; i < COUNT; i += 333) {
        tenon_stream *found;
        streams[i]->busy = 0;
        EXPECT(tenon_stream_pool_acquire(&pool, TENON_ACQUIRE_NO_WAIT, &found, NULL) == TENON_OK);
        EXPECT(found == streams[i]);
    }
}

static void *contend(void *unused) {
    for (int round = 0; round < 300; round++) {
        tenon_stream *stream;
        int blocking = round % 4 == 0;
        tenon_status status = blocking ? tenon_stream_pool_begin(&pool, NULL, &stream, NULL)
                                       : tenon_stream_pool_acquire(&pool, 0, &stream, NULL);
        if (status == TENON_POOL_EXHAUSTED)
            continue;
        EXPECT(status == TENON_OK && !stream->busy && stream->holders++ == 0);
        tenon_pool_stats now = stats();
        EXPECT(now.streams <= 3 && now.leased <= 3 && now.blocking_streams <= 2);
        EXPECT(now.idle + now.draining + now.leased >= now.streams);
        stream->holders--;
        if (blocking)
            EXPECT(tenon_stream_pool_end(&pool, NULL, stream, TENON_OK, NULL) == TENON_OK);
        else
            release(stream, round % 2 ? 6 : 0);
    }
    return unused;
}

static void the_counters_stay_true_under_contention(void) {
    open_pool(3);
    pthread_t threads[6];
    for (int i = 0; i < 6; i++)
        threads[i] = spawn(contend);
    for (int i = 0; i < 6; i++)
        join(threads[i]);
    tenon_pool_stats last = stats();
    EXPECT(last.leased == 0 && last.idle + last.draining == last.streams);
    EXPECT(alive == (int)(last.streams + last.blocking_streams));
    EXPECT(tenon_stream_pool_destroy(&pool, NULL) == TENON_OK && alive == 0);
}

int main(int argc, char **argv) {
    CASE(streams_are_made_on_demand_and_reused);
    CASE(the_limit_is_exact);
    CASE(a_busy_stream_is_not_leased_again);
    CASE(a_waiter_is_a_lease_and_gets_the_first_stream_to_drain);
    CASE(a_newcomer_does_not_take_a_waiters_stream);
    CASE(a_slow_driver_holds_up_no_other_call);
    CASE(a_failed_creation_takes_no_lease);
    CASE(a_failed_creation_leaves_its_place_to_a_blocking_call_that_waits);
    CASE(a_blocking_call_that_is_woken_in_vain_waits_again);
    CASE(a_failing_query_ends_the_wait);
    CASE(blocking_calls_need_no_lease);
    CASE(destroying_waits_for_leased_and_released_streams);
    CASE(a_blocking_call_whose_wait_fails_ends_only_with_its_work);
    CASE(a_later_wait_that_succeeds_needs_no_query);
    CASE(a_query_that_fails_is_not_believed);
    CASE(work_that_was_queued_in_part_is_waited_for);
    CASE(destroying_outlasts_a_wait_that_fails);
    CASE(a_blocking_call_aborts_if_the_driver_never_answers);
    CASE(a_dead_driver_fails_a_blocking_call_and_its_streams_are_not_destroyed);
    CASE(a_stream_is_reset_between_leases);
    CASE(busy_streams_cost_each_later_lease_a_bounded_number_of_queries);
    CASE(the_counters_stay_true_under_contention);
    return 2;
}
