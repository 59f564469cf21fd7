// The stream pool. It does not use tenon/stream_pool.h, which has no place for faults.

#include "broken.h"

static bool is_idle(const tenon_stream *stream) {
    bool skips_waits = FAULT("pool.released-waiting", "takes-a-waiting-stream-for-idle");
    return stream->finished >= (skips_waits ? stream->last_work : stream->queued);
}

static tenon_stream *oldest_released(tenon_device *device) {
    tenon_stream *oldest = NULL;
    for (tenon_stream *each = device->streams; each; each = each->next)
        if (!each->leased && (!oldest || each->released_at < oldest->released_at))
            oldest = each;
    return oldest;
}

// Gives a stream that can be leased now, if there is one.
static tenon_stream *take(tenon_device *device) {
    bool has_room = device->stream_count < device->limit ||
                    FAULT("pool.busy-streams-count", "counts-only-leases-against-the-limit");
    if (FAULT("pool.reuses-idle-streams", "prefers-new-streams") && has_room)
        return make_stream(device);
    for (tenon_stream *each = device->streams; each; each = each->next)
        if (!each->leased &&
            (is_idle(each) || FAULT("pool.released-busy", "reissues-a-busy-stream")))
            return each;
    if (FAULT("pool.leases-are-exclusive", "shares-four-hardware-queues") &&
        device->stream_count == 4)
        return device->streams;
    return has_room ? make_stream(device) : NULL;
}

static tenon_stream *wait_for_one(tenon_device *device) {
    tenon_stream *stream = oldest_released(device);
    device->stalled = FAULT("pool.waiter-holds-up-nobody", "waits-with-the-pool-locked");
    if (device->stalled || FAULT("pool.waits-for-the-first", "waits-for-the-oldest-stream")) {
        while (!is_idle(stream))
            pthread_cond_wait(&device->changed, &device->lock);
        device->stalled = false;
        pthread_cond_broadcast(&device->changed);
    }
    while (!(stream = take(device)))
        pthread_cond_wait(&device->changed, &device->lock);
    return stream;
}

// The workers need the real lock, so `stalled` stands for a waiter that holds the pool's.
static void lock_pool(tenon_device *device) {
    pthread_mutex_lock(&device->lock);
    while (device->stalled)
        pthread_cond_wait(&device->changed, &device->lock);
}

tenon_status slot_stream_acquire(tenon_device *device, uint32_t flags, tenon_stream **leased,
                                 tenon_error *error) {
    tenon_status status = TENON_OK;
    tenon_stream *stream = NULL;
    TENON_TRY(no_flags(flags & ~(uint32_t)TENON_ACQUIRE_NO_WAIT, error));
    lock_pool(device);
    if (device->leased++ >= device->limit) {
        if (FAULT("pool.acquire-past-the-limit", "shares-a-stream-at-the-limit"))
            stream = device->streams;
        else
            status = tenon_fail(error, TENON_POOL_EXHAUSTED, "every stream is leased");
    } else if (!(stream = take(device))) {
        if (flags || FAULT("pool.no-wait", "never-waits"))
            status = tenon_fail(error, TENON_WOULD_BLOCK, "every free stream is draining");
        else
            stream = wait_for_one(device);
    }
    if (stream) {
        stream->leased = true;
        stream->has_waited = false;
        stream->holder = gettid();
        *leased = stream;
    } else {
        device->leased--;
    }
    if (FAULT("init.pending-stays-flat", "leaks-when-it-would-block") && status == TENON_WOULD_BLOCK)
        leak();
    pthread_mutex_unlock(&device->lock);
    return status;
}

tenon_status slot_stream_release(tenon_device *device, tenon_stream *stream, tenon_error *error) {
    lock_pool(device);
    bool is_ours = stream->holder == gettid();
    stream->leased = false;
    device->leased--;
    stream->released_at = device->releases++;
    pthread_cond_broadcast(&device->changed);
    pthread_mutex_unlock(&device->lock);
    if (FAULT("pool.contention", "ties-a-lease-to-its-thread") && !is_ours)
        return tenon_fail(error, TENON_FAILED, "this thread does not hold the stream");
    return TENON_OK;
}

tenon_status slot_pool_stats(tenon_device *device, tenon_pool_stats *stats, tenon_error *error) {
    tenon_pool_stats now = {.limit = device->limit};
    lock_pool(device);
    now.streams = device->stream_count;
    now.leased = device->leased;
    for (const tenon_stream *each = device->streams; each; each = each->next)
        if (!each->leased)
            ++*(is_idle(each) ? &now.idle : &now.draining);
    if (FAULT("pool.contention", "never-lowers-its-draining-count"))
        now.draining = (uint32_t)device->releases;
    pthread_mutex_unlock(&device->lock);
    return tenon_write_pool_stats(stats, &now, error);
}
