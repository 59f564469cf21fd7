// Streams, each with a thread unless the plugin is synchronous, and events.

#include <time.h>

#include "broken.h"

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ll + time.tv_nsec;
}

static bool has_passed(mark point) {
    return !point.stream || point.stream->finished >= point.count;
}

static mark end_of(tenon_stream *stream) { return (mark){stream, stream->queued}; }

// The device is locked.
static void wait_until(tenon_device *device, mark point) {
    while (!has_passed(point))
        pthread_cond_wait(&device->changed, &device->lock);
}

// The same, but it gives up after 2^32 ns.
static void wait_a_while(tenon_device *device, mark point) {
    int64_t end = now() + UINT32_MAX;
    struct timespec deadline = {end / 1000000000, end % 1000000000};
    while (!has_passed(point) && now() < end)
        pthread_cond_clockwait(&device->changed, &device->lock, CLOCK_MONOTONIC, &deadline);
}

// Does one piece of work. The device is locked, but not while it runs.
static void perform(tenon_device *device, tenon_stream *stream, const work *item) {
    bool trapped = false;
    while (item->kind == WAIT && !has_passed(item->event ? item->event->record : item->until))
        pthread_cond_wait(&device->changed, &device->lock);
    if (item->stamped)
        item->stamped->time = now();
    if (item->kind == REFUSE)
        stream->failure = TENON_INVALID_LAUNCH;
    pthread_mutex_unlock(&device->lock);
    if (item->kind == COPY && item->length)
        memcpy(item->to, item->from, item->length);
    if (item->kind == FILL)
        memset(item->to, item->value, item->length);
    if (item->kind == LAUNCH)
        trapped = !run_grid(item);
    if (item->kind == CALL)
        item->function(item->to);
    free(item->owned);
    pthread_mutex_lock(&device->lock);
    device->lost |= trapped;
}

static void *serve(void *own) {
    tenon_stream *stream = own;
    tenon_device *device = stream->device;
    pthread_mutex_lock(&device->lock);
    while (stream->first || !device->closing) {
        work *item = stream->first;
        if (!item) {
            pthread_cond_wait(&device->changed, &device->lock);
            continue;
        }
        stream->first = item->next;
        bool dropped =
            (FAULT("init.close-waits", "drops-queued-work-on-close") && device->closing) ||
            (FAULT("pool.released-busy", "cancels-released-work") && !stream->leased);
        if (!dropped)
            perform(device, stream, item);
        free(item);
        if (FAULT("init.work-stays-flat", "frees-finished-work-only-in-a-sync")) {
            object *kept = calloc(1, 1024);
            kept->next = stream->retired;
            stream->retired = kept;
        }
        stream->finished++;
        pthread_cond_broadcast(&device->changed);
    }
    pthread_mutex_unlock(&device->lock);
    return NULL;
}

tenon_stream *make_stream(tenon_device *device) {
    tenon_stream *stream = calloc(1, sizeof *stream);
    stream->device = device;
    stream->next = device->streams;
    device->streams = stream;
    device->stream_count++;
    if (!SYNCHRONOUS && pthread_create(&stream->worker, NULL, serve, stream) != 0)
        abort();
    return stream;
}

void end_streams(tenon_device *device) {
    pthread_mutex_lock(&device->lock);
    device->closing = true;
    pthread_cond_broadcast(&device->changed);
    pthread_mutex_unlock(&device->lock);
    for (tenon_stream *each = device->streams; each && !SYNCHRONOUS; each = each->next)
        pthread_join(each->worker, NULL);
    for (tenon_stream *each = device->streams, *next; each; each = next) {
        next = each->next;
        free(each);
    }
}

// Unlocks the device, and gives the state that work has left it in.
static tenon_status leave(tenon_device *device, tenon_stream *stream, tenon_error *error) {
    tenon_status status = device->lost ? TENON_DEVICE_LOST : stream ? stream->failure : TENON_OK;
    if (FAULT("launch.fault", "forgets-a-fault-once-reported"))
        device->lost = false;
    pthread_mutex_unlock(&device->lock);
    return status ? tenon_fail(error, status, "earlier work has failed") : TENON_OK;
}

tenon_status submit(tenon_device *device, tenon_stream *stream, work item, tenon_error *error) {
    TENON_TRY(usable(device, error));
    if (FAULT("pool.blocking-calls", "leases-a-stream-for-blocking-calls") && !stream) {
        tenon_stream *borrowed;
        TENON_TRY(slot_stream_acquire(device, 0, &borrowed, error));
        slot_stream_release(device, borrowed, error);
    }
    pthread_mutex_lock(&device->lock);
    for (tenon_stream *each = device->streams; SERIAL && !stream && each; each = each->next)
        wait_until(device, end_of(each));
    bool is_full = FAULT("stream.deep-queues", "drops-fills-when-its-ring-is-full") && stream &&
                   item.kind == FILL && stream->queued - stream->finished >= 4096;
    is_full |= FAULT("stream.deep-queues", "has-a-ring-for-64-large-arguments") && stream &&
               item.shape.args_size > 128 && stream->queued - stream->finished >= 64;
    if (device->lost || is_full) {
        free(item.owned);
    } else if (!stream || SYNCHRONOUS) {
        work staged = device->staged;
        device->staged = (work){0};
        perform(device, NULL, &staged);
        perform(device, stream, &item);
    } else {
        work *queued = memcpy(malloc(sizeof item), &item, sizeof item);
        *(stream->first ? &stream->last->next : &stream->first) = queued;
        stream->last = queued;
        stream->queued++;
        if (item.kind != WAIT)
            stream->last_work = stream->queued;
        if (item.kind == LAUNCH)
            stream->last_launch = stream->queued;
        pthread_cond_broadcast(&device->changed);
    }
    return leave(device, stream, error);
}

tenon_status slot_stream_query(tenon_device *device, tenon_stream *stream, uint32_t *done,
                               tenon_error *error) {
    pthread_mutex_lock(&device->lock);
    if (FAULT("stream.query", "syncs-in-a-query") || is_called("syncs-in-a-query-on-a-single-queue"))
        wait_until(device, end_of(stream));
    *done = has_passed(end_of(stream)) || is_called("says-done-without-live-pinned") ||
            is_called("says-done-on-a-single-queue");
    if (FAULT("stream.only-waiting", "queries-only-its-last-work"))
        *done = has_passed((mark){stream, stream->last_work});
    return leave(device, stream, error);
}

tenon_status slot_stream_sync(tenon_device *device, tenon_stream *stream, tenon_error *error) {
    pthread_mutex_lock(&device->lock);
    wait_until(device, end_of(stream));
    stream->waits = 0;
    for (object *next; stream->retired; stream->retired = next) {
        next = stream->retired->next;
        free(stream->retired);
    }
    return leave(device, stream, error);
}

tenon_status slot_stream_wait_event(tenon_device *device, tenon_stream *stream, tenon_event *event,
                                    tenon_error *error) {
    work item = {.kind = WAIT};
    pthread_mutex_lock(&device->lock);
    if (FAULT("stream.wait-binds-to-its-record", "looks-at-the-event-late"))
        item.event = event;
    if (!FAULT("stream.event-orders-streams", "ignores-waits"))
        item.until = event->record;
    bool is_released = item.until.stream && !item.until.stream->leased;
    if ((FAULT("stream.every-kind-waits", "ignores-waits-for-timed-events") && event->timed) ||
        (FAULT("stream.every-kind-waits", "ignores-waits-for-released-streams") && is_released) ||
        (FAULT("stream.many-events", "has-room-for-1024-waits") && ++stream->waits > 1024))
        item.until = (mark){0};
    stream->has_waited = true;
    pthread_mutex_unlock(&device->lock);
    return submit(device, stream, item, error);
}

tenon_status slot_event_create(tenon_device *device, uint32_t flags, tenon_event **event,
                               tenon_error *error) {
    if (FAULT("ver.every-slot-works", "leaves-events-unimplemented"))
        return tenon_fail(error, TENON_UNSUPPORTED, "events are not implemented");
    bool knows_timing = device->instance->services.abi_minor >= 1 ||
                        FAULT("ver.later-flags", "times-events-for-any-host");
    TENON_TRY(no_flags(knows_timing ? flags & ~TENON_EVENT_TIMING : flags, error));
    *event = calloc(1, sizeof **event);
    (*event)->timed = flags || FAULT("stream.elapsed-needs-timed-records", "times-every-event");
    adopt(device, &(*event)->head, NULL);
    return TENON_OK;
}

static void forget_stamps(tenon_device *device, const tenon_event *event) {
    pthread_mutex_lock(&device->lock);
    for (tenon_stream *stream = device->streams; stream; stream = stream->next)
        for (work *item = stream->first; item; item = item->next)
            if (item->stamped == event)
                item->stamped = NULL;
    pthread_mutex_unlock(&device->lock);
}

tenon_status slot_event_destroy(tenon_device *device, tenon_event *event, tenon_error *error) {
    (void)error;
    forget_stamps(device, event);
    if (FAULT("init.events-stay-flat", "leaks-the-query-of-a-timed-event") && event->timed)
        leak();
    return destroy(device, &event->head);
}

tenon_status slot_event_record(tenon_device *device, tenon_stream *stream, tenon_event *event,
                               tenon_error *error) {
    if (FAULT("stream.elapsed-covers-the-work", "reads-the-clock-when-it-queues")) {
        event->time = now();
    } else if (event->timed && !(event->record.stream &&
                                 FAULT("stream.elapsed-time", "keeps-the-first-time"))) {
        forget_stamps(device, event);
        TENON_TRY(submit(device, stream, (work){.kind = STAMP, .stamped = event}, error));
    }
    pthread_mutex_lock(&device->lock);
    if (!event->record.stream || !FAULT("stream.latest-record-counts", "keeps-the-first-record"))
        event->record = end_of(stream);
    if (FAULT("stream.waits-add-up", "leaves-waits-out-of-a-record"))
        event->record.count = stream->last_work;
    if (FAULT("stream.every-kind-finishes", "records-only-its-last-launch") && !event->timed)
        event->record.count = stream->last_launch;
    pthread_cond_broadcast(&device->changed);
    return leave(device, NULL, error);
}

tenon_status slot_event_query(tenon_device *device, tenon_event *event, uint32_t *done,
                              tenon_error *error) {
    pthread_mutex_lock(&device->lock);
    *done = has_passed(event->record) || FAULT("stream.query", "takes-recorded-for-done");
    if (FAULT("stream.unrecorded-event", "starts-events-pending") && !event->record.stream)
        *done = 0;
    return leave(device, NULL, error);
}

tenon_status slot_event_sync(tenon_device *device, tenon_event *event, tenon_error *error) {
    pthread_mutex_lock(&device->lock);
    if (FAULT("stream.long-waits", "passes-its-timeout-in-32-bits"))
        wait_a_while(device, event->record);
    else if (!FAULT("stream.sync", "only-flushes-in-an-event-sync"))
        wait_until(device, event->record);
    return leave(device, NULL, error);
}

// The device is locked.
static tenon_status measure(tenon_device *device, const tenon_event *start, const tenon_event *end,
                            int64_t *nanoseconds) {
    bool recorded = (start->record.stream && end->record.stream) ||
                    FAULT("stream.elapsed-needs-timed-records", "times-unrecorded-events");
    if (!start->timed || !end->timed || !recorded)
        return TENON_INVALID_ARGUMENT;
    if (FAULT("stream.elapsed-while-pending", "waits-for-the-end"))
        wait_until(device, end->record);
    if (!has_passed(end->record) ||
        !(has_passed(start->record) || FAULT("stream.elapsed-while-pending", "trusts-the-start")))
        return TENON_WOULD_BLOCK;
    *nanoseconds = end->time - start->time;
    if (FAULT("stream.elapsed-time", "gives-microseconds"))
        *nanoseconds /= 1000;
    if (is_called("keeps-times-in-32-bits"))
        *nanoseconds = (uint32_t)*nanoseconds;
    if (FAULT("stream.elapsed-time", "drops-the-sign"))
        *nanoseconds = llabs(*nanoseconds);
    return TENON_OK;
}

tenon_status slot_event_elapsed(tenon_device *device, tenon_event *start, tenon_event *end,
                                int64_t *nanoseconds, tenon_error *error) {
    pthread_mutex_lock(&device->lock);
    tenon_status status = measure(device, start, end, nanoseconds);
    TENON_TRY(leave(device, NULL, error));
    return status ? tenon_fail(error, status, "an event has no time") : TENON_OK;
}
