// A stream pool for plugins in C, which meets every POOL rule. Header-only; C99 or C++11; build
// with -pthread. It is compiled into the plugin, and is no part of the ABI.
//
// Put a `tenon_stream_pool` in your device, and tell it how to work your streams:
//
//     static const tenon_stream_ops ops = {create, destroy, stream_query, stream_sync};
//
//     device_open      tenon_stream_pool_init(&device->pool, device, &ops, limit, 4, error)
//     device_close     tenon_stream_pool_destroy(&device->pool, error), before freeing the rest
//     stream_acquire   tenon_stream_pool_acquire(&device->pool, flags, stream, error)
//     stream_release   tenon_stream_pool_release(&device->pool, stream)
//     pool_stats       tenon_stream_pool_stats(&device->pool, stats, error)
//
// If your driver needs a stream for everything, the pool serves blocking calls too (POOL-07):
//
//     tenon_stream *queue;
//     TENON_TRY(tenon_stream_pool_begin(&device->pool, stream, &queue, error));
//     tenon_status queued = queue_the_copy(queue, to, from, length, error);
//     return tenon_stream_pool_end(&device->pool, stream, queue, queued, error);
//
// Every function but init, set_reset and destroy may be called from many threads at once.
//
// SPDX-License-Identifier: MIT OR Apache-2.0

#ifndef TENON_STREAM_POOL_H
#define TENON_STREAM_POOL_H

#include <pthread.h>
#include <stdlib.h>
#include <sys/select.h>

#include "plugin.h"

// How the pool works a stream. None of these may call back into the pool, and `error` may be null.
typedef struct tenon_stream_ops {
    // Makes an idle stream. The pool holds no lock meanwhile.
    tenon_status (*create)(tenon_device *device, tenon_stream **stream, tenon_error *error);
    // Frees a stream that has been synced.
    void (*destroy)(tenon_device *device, tenon_stream *stream);
    // The table's `stream_query`. It must not block, since the pool may hold its lock.
    tenon_status (*query)(tenon_device *device, tenon_stream *stream, uint32_t *done,
                          tenon_error *error);
    // The table's `stream_sync`. After any failure but `TENON_DEVICE_LOST`, the pool takes it that
    // the work goes on.
    tenon_status (*sync)(tenon_device *device, tenon_stream *stream, tenon_error *error);
} tenon_stream_ops;

// Undoes what a stream's last lease may have changed, such as an attribute that was set through the
// native handle. The stream is idle, and must stay so. The pool holds no lock meanwhile.
typedef tenon_status (*tenon_stream_reset_fn)(tenon_device *device, tenon_stream *stream,
                                              tenon_error *error);

// The most draining streams that are asked before a new one is made. To ask them all would take
// quadratic time when thousands wait for one event.
#define TENON_QUERIES_BEFORE_GROWING_ 64u
// How many tries in a row may get no answer from the driver. Together they take about 5 s.
#define TENON_WAIT_TRIES_ 5000

typedef struct tenon_stream_list_ {
    tenon_stream **items;
    uint32_t count;
} tenon_stream_list_;

// Streams under one limit. Each list has room for all of them, so that a release cannot fail.
typedef struct tenon_stream_set_ {
    tenon_stream_list_ all, idle, draining;
    uint32_t limit;
    uint32_t count; // Those in `all`, and those being made.
    size_t room;
} tenon_stream_set_;

// The pool of one open device. Its fields are private, and it must not be moved.
typedef struct tenon_stream_pool {
    tenon_device *device;
    tenon_stream_ops ops;
    tenon_stream_reset_fn reset;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    tenon_stream_set_ leasable, blocking;
    uint32_t leased;
    uint32_t next_asked; // The draining stream to ask next. They are asked in turn.
    // Callers that wait are served in the order of their tickets, so none can be starved.
    uint32_t next_ticket, first_ticket;
} tenon_stream_pool;

// Makes an empty pool. `limit` is the host's `stream_limit`. `blocking_limit` is how many blocking
// calls may run at once; give 0 if you never call `tenon_stream_pool_begin` with a null stream.
// After a failure there is nothing to destroy.
static inline tenon_status tenon_stream_pool_init(tenon_stream_pool *pool, tenon_device *device,
                                                  const tenon_stream_ops *ops, uint32_t limit,
                                                  uint32_t blocking_limit, tenon_error *error) {
    if (limit == 0)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the stream limit is 0");
    memset(pool, 0, sizeof *pool);
    pool->device = device;
    pool->ops = *ops;
    pool->leasable.limit = limit;
    pool->blocking.limit = blocking_limit;
    // With default attributes, neither can fail on Linux.
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    return TENON_OK;
}

// Has `reset` called on a stream before each lease but its first. If it fails, so does that call of
// `tenon_stream_pool_acquire`, and the stream stays in the pool. Call this right after init.
static inline void tenon_stream_pool_set_reset(tenon_stream_pool *pool,
                                               tenon_stream_reset_fn reset) {
    pool->reset = reset;
}

// Sleeps between polls: 16 microseconds at first, doubling up to about a millisecond.
static inline void tenon_stream_pool_pause_(int *pauses) {
    // Unlike `nanosleep`, `select` is declared whatever the feature macros are.
    struct timeval microseconds = {0, 16 << *pauses};
    *pauses += *pauses < 6;
    select(0, NULL, NULL, NULL, &microseconds);
}

// Waits until a stream is idle or its device is lost, also if the driver's wait fails. `*status` is
// the first wait's, unless the device was lost since. Gives 0 if, for `tries` in a row, the driver
// failed both to wait and to query, so that the work may still be running.
static inline int tenon_stream_pool_until_stopped_(tenon_stream_pool *pool, tenon_stream *stream,
                                                   int tries, tenon_status *status,
                                                   tenon_error *error) {
    *status = pool->ops.sync(pool->device, stream, error);
    if (*status == TENON_OK || *status == TENON_DEVICE_LOST)
        return 1;
    for (int unanswered = 0, pauses = 0; unanswered < tries;) {
        uint32_t done = 1;
        tenon_status answer = pool->ops.sync(pool->device, stream, NULL);
        if (answer != TENON_OK && answer != TENON_DEVICE_LOST)
            answer = pool->ops.query(pool->device, stream, &done, NULL);
        if (answer == TENON_DEVICE_LOST)
            *status = tenon_fail(error, answer, "the device was lost after a wait had failed");
        if (answer == TENON_DEVICE_LOST || (answer == TENON_OK && done))
            return 1;
        unanswered = answer == TENON_OK ? 0 : unanswered + 1;
        tenon_stream_pool_pause_(&pauses);
    }
    return 0;
}

// Waits for the work on every stream, leased or not, and then destroys them all (INIT-08). The pool
// is gone whatever this returns; the status is that of the first sync that failed.
//
// The work has stopped by then, so its memory can be freed: after a wait that fails, the pool waits
// and queries again. If the driver answers neither for about 5 s, the status is `TENON_WOULD_BLOCK`
// and the streams are left. Free nothing then, since the work may still be running.
static inline tenon_status tenon_stream_pool_destroy(tenon_stream_pool *pool, tenon_error *error) {
    tenon_stream_set_ *sets[2] = {&pool->leasable, &pool->blocking};
    tenon_status first = TENON_OK, status;
    int stopped = 1;
    // One stream may be waiting for another's event, so none goes until all are idle.
    for (uint32_t i = 0; stopped && i < pool->leasable.all.count; i++) {
        tenon_stream *stream = pool->leasable.all.items[i];
        stopped = tenon_stream_pool_until_stopped_(pool, stream, TENON_WAIT_TRIES_, &status,
                                                   first ? NULL : error);
        first = first ? first : status;
    }
    if (!stopped)
        first = tenon_fail(error, TENON_WOULD_BLOCK, "the driver cannot tell if work has ended");
    for (int set = 0; set < 2; set++) {
        for (uint32_t i = 0; stopped && i < sets[set]->all.count; i++)
            pool->ops.destroy(pool->device, sets[set]->all.items[i]);
        free(sets[set]->all.items);
        free(sets[set]->idle.items);
        free(sets[set]->draining.items);
    }
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    return first;
}

static inline int tenon_stream_list_grow_(tenon_stream_list_ *list, size_t room) {
    void *items = realloc(list->items, room * sizeof *list->items);
    if (items)
        list->items = (tenon_stream **)items;
    return items != NULL;
}

// Adds a stream to a set that is below its limit. Drops the lock while the driver makes it.
static inline tenon_status tenon_stream_pool_make_(tenon_stream_pool *pool, tenon_stream_set_ *set,
                                                   tenon_stream **stream, tenon_error *error) {
    tenon_status status;
    if (set->count == set->room) {
        size_t room = set->room ? 2 * set->room : 4;
        if (!tenon_stream_list_grow_(&set->all, room) ||
            !tenon_stream_list_grow_(&set->idle, room) ||
            !tenon_stream_list_grow_(&set->draining, room))
            return tenon_fail(error, TENON_OUT_OF_MEMORY, "no memory for another stream");
        set->room = room;
    }
    set->count++;
    pthread_mutex_unlock(&pool->lock);
    status = pool->ops.create(pool->device, stream, error);
    pthread_mutex_lock(&pool->lock);
    if (status == TENON_OK) {
        set->all.items[set->all.count++] = *stream;
    } else {
        set->count--;
        pthread_cond_broadcast(&pool->changed);
    }
    return status;
}

// A lost device will finish nothing more, so to wait for one of its streams would be to hang.
static inline tenon_status tenon_stream_pool_query_(tenon_stream_pool *pool, tenon_stream *stream,
                                                    uint32_t *done) {
    tenon_status status = pool->ops.query(pool->device, stream, done, NULL);
    if (status != TENON_OK)
        *done = status == TENON_DEVICE_LOST;
    return *done ? TENON_OK : status;
}

// Takes an idle stream and resets it. Drops the lock while the driver does that.
static inline tenon_status tenon_stream_pool_reuse_(tenon_stream_pool *pool, tenon_stream **stream,
                                                    tenon_error *error) {
    tenon_stream_set_ *set = &pool->leasable;
    tenon_status status;
    *stream = set->idle.items[--set->idle.count];
    if (!pool->reset)
        return TENON_OK;
    pthread_mutex_unlock(&pool->lock);
    status = pool->reset(pool->device, *stream, error);
    pthread_mutex_lock(&pool->lock);
    // As draining, so that the idle streams are tried before it is again.
    if (status != TENON_OK)
        set->draining.items[set->draining.count++] = *stream;
    return status;
}

// Asks draining streams until more than `ahead` are idle. Gives the first failure of a query. The
// lock is held.
static inline tenon_status tenon_stream_pool_reclaim_(tenon_stream_pool *pool, uint32_t ahead) {
    tenon_stream_set_ *set = &pool->leasable;
    const uint32_t most = set->count < set->limit ? TENON_QUERIES_BEFORE_GROWING_ : UINT32_MAX;
    tenon_status failed = TENON_OK;
    uint32_t busy = 0;
    while (set->idle.count <= ahead && busy < set->draining.count && busy < most) {
        uint32_t done = 0, i = pool->next_asked % set->draining.count;
        tenon_status status = tenon_stream_pool_query_(pool, set->draining.items[i], &done);
        failed = failed ? failed : status;
        pool->next_asked = done ? i : i + 1;
        // When one leaves, another takes its place, perhaps one that was asked already.
        busy = done ? 0 : busy + 1;
        if (done) {
            set->idle.items[set->idle.count++] = set->draining.items[i];
            set->draining.items[i] = set->draining.items[--set->draining.count];
        }
    }
    return failed;
}

// Gives a stream if there is one beyond those owed to `ahead` earlier callers, and otherwise leaves
// `*stream` null. The lock is held.
static inline tenon_status tenon_stream_pool_take_(tenon_stream_pool *pool, uint32_t ahead,
                                                   tenon_stream **stream, tenon_error *error) {
    tenon_stream_set_ *set = &pool->leasable;
    tenon_status failed = tenon_stream_pool_reclaim_(pool, ahead);
    *stream = NULL;
    if (set->idle.count > ahead)
        return tenon_stream_pool_reuse_(pool, stream, error);
    if (set->count < set->limit)
        return tenon_stream_pool_make_(pool, set, stream, error);
    if (failed)
        return tenon_fail(error, failed, "cannot tell whether a released stream has drained");
    return TENON_OK;
}

// Waits in line for a stream. The caller in front polls, since no driver can wait for the first of
// several streams. The lock is held, but not while asleep.
static inline tenon_status tenon_stream_pool_wait_(tenon_stream_pool *pool, tenon_stream **stream,
                                                   tenon_error *error) {
    uint32_t ticket = pool->next_ticket++;
    int pauses = 0;
    tenon_status status;
    while (pool->first_ticket != ticket)
        pthread_cond_wait(&pool->changed, &pool->lock);
    while ((status = tenon_stream_pool_take_(pool, 0, stream, error)) == TENON_OK && !*stream) {
        pthread_mutex_unlock(&pool->lock);
        tenon_stream_pool_pause_(&pauses);
        pthread_mutex_lock(&pool->lock);
    }
    pool->first_ticket++;
    pthread_cond_broadcast(&pool->changed);
    return status;
}

// The table's `stream_acquire`.
static inline tenon_status tenon_stream_pool_acquire(tenon_stream_pool *pool, uint32_t flags,
                                                     tenon_stream **stream, tenon_error *error) {
    tenon_status status;
    if (flags & ~(uint32_t)TENON_ACQUIRE_NO_WAIT)
        return tenon_fail(error, TENON_UNSUPPORTED, "unknown flags %#x", (unsigned)flags);
    pthread_mutex_lock(&pool->lock);
    if (pool->leased == pool->leasable.limit) {
        pthread_mutex_unlock(&pool->lock);
        return tenon_fail(error, TENON_POOL_EXHAUSTED, "all %u streams are leased",
                          (unsigned)pool->leasable.limit);
    }
    pool->leased++;
    status = tenon_stream_pool_take_(pool, pool->next_ticket - pool->first_ticket, stream, error);
    if (status == TENON_OK && !*stream) {
        status = flags & TENON_ACQUIRE_NO_WAIT
                     ? tenon_fail(error, TENON_WOULD_BLOCK, "every free stream is still draining")
                     : tenon_stream_pool_wait_(pool, stream, error);
    }
    if (status != TENON_OK)
        pool->leased--;
    pthread_mutex_unlock(&pool->lock);
    return status;
}

// The table's `stream_release`. It neither waits nor fails.
static inline tenon_status tenon_stream_pool_release(tenon_stream_pool *pool,
                                                     tenon_stream *stream) {
    uint32_t done = 0;
    tenon_stream_list_ *list;
    tenon_stream_pool_query_(pool, stream, &done);
    list = done ? &pool->leasable.idle : &pool->leasable.draining;
    pthread_mutex_lock(&pool->lock);
    list->items[list->count++] = stream;
    pool->leased--;
    pthread_mutex_unlock(&pool->lock);
    return TENON_OK;
}

// The table's `pool_stats`.
static inline tenon_status tenon_stream_pool_stats(tenon_stream_pool *pool, tenon_pool_stats *stats,
                                                   tenon_error *error) {
    tenon_pool_stats now;
    memset(&now, 0, sizeof now);
    pthread_mutex_lock(&pool->lock);
    now.limit = pool->leasable.limit;
    now.streams = pool->leasable.count;
    now.leased = pool->leased;
    now.draining = pool->leasable.draining.count;
    now.idle = pool->leasable.idle.count;
    now.blocking_streams = pool->blocking.count;
    now.blocking_limit = pool->blocking.limit;
    pthread_mutex_unlock(&pool->lock);
    return tenon_write_pool_stats(stats, &now, error);
}

// Gives the stream to queue work on: the host's `stream` or, if that is null, one that is the
// caller's alone, for which it may wait. After a success, call `tenon_stream_pool_end`.
static inline tenon_status tenon_stream_pool_begin(tenon_stream_pool *pool, tenon_stream *stream,
                                                   tenon_stream **queue, tenon_error *error) {
    tenon_stream_set_ *set = &pool->blocking;
    tenon_status status = TENON_OK;
    *queue = stream;
    if (stream)
        return TENON_OK;
    if (set->limit == 0)
        return tenon_fail(error, TENON_FAILED, "the pool was made with a blocking limit of 0");
    pthread_mutex_lock(&pool->lock);
    while (set->idle.count == 0 && set->count == set->limit)
        pthread_cond_wait(&pool->changed, &pool->lock);
    if (set->idle.count > 0)
        *queue = set->idle.items[--set->idle.count];
    else
        status = tenon_stream_pool_make_(pool, set, queue, error);
    pthread_mutex_unlock(&pool->lock);
    return status;
}

// Ends what `tenon_stream_pool_begin` began, and waits for the work if `stream` is null. `queued`
// is the status of queueing it. Gives the status for the slot to return.
//
// Whatever that is, blocking work has stopped by then: after a wait that fails, the pool waits and
// queries again. If the driver answers neither for about 5 s, the process aborts.
static inline tenon_status tenon_stream_pool_end(tenon_stream_pool *pool, tenon_stream *stream,
                                                 tenon_stream *queue, tenon_status queued,
                                                 tenon_error *error) {
    tenon_status synced;
    if (stream)
        return queued;
    if (queued != TENON_OK) {
        // Part of the work may have been queued, but not by a driver that answers nothing at all.
        tenon_stream_pool_until_stopped_(pool, queue, 1, &synced, NULL);
    } else if (!tenon_stream_pool_until_stopped_(pool, queue, TENON_WAIT_TRIES_, &synced, error)) {
        // To return would let the caller free memory that the device may still write.
        fputs("tenon: aborting, since the driver cannot tell whether a blocking call has ended\n",
              stderr);
        abort();
    }
    pthread_mutex_lock(&pool->lock);
    pool->blocking.idle.items[pool->blocking.idle.count++] = queue;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    return queued ? queued : synced;
}

#endif
