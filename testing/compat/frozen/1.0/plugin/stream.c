// Streams and events. All work finishes inside its call, so they have nothing to wait for
// (STREAM-05).

#include "internal.h"

struct tenon_stream {
    void *queue; // Your driver's.
};

struct tenon_event {
    object object;
};

static tenon_status create_stream(tenon_device *device, tenon_stream **stream, tenon_error *error) {
    *stream = calloc(1, sizeof **stream);
    return *stream ? TENON_OK : no_memory(error);
}

static void destroy_stream(tenon_device *device, tenon_stream *stream) {
    free(stream);
}

tenon_status plugin_stream_query(tenon_device *device, tenon_stream *stream, uint32_t *done,
                                 tenon_error *error) {
    *done = 1;
    return TENON_OK;
}

tenon_status plugin_stream_sync(tenon_device *device, tenon_stream *stream, tenon_error *error) {
    return TENON_OK;
}

// These four are all that the pool needs. It does the rest, for any driver.
const tenon_stream_ops stream_ops = {create_stream, destroy_stream, plugin_stream_query,
                                     plugin_stream_sync};

tenon_status plugin_stream_acquire(tenon_device *device, uint32_t flags, tenon_stream **stream,
                                   tenon_error *error) {
    return tenon_stream_pool_acquire(&device->pool, flags, stream, error);
}

tenon_status plugin_stream_release(tenon_device *device, tenon_stream *stream, tenon_error *error) {
    return tenon_stream_pool_release(&device->pool, stream);
}

tenon_status plugin_pool_stats(tenon_device *device, tenon_pool_stats *stats, tenon_error *error) {
    return tenon_stream_pool_stats(&device->pool, stats, error);
}

tenon_status plugin_event_create(tenon_device *device, uint32_t flags, tenon_event **event,
                                 tenon_error *error) {
    TENON_TRY(no_flags(flags, error));
    *event = malloc(sizeof **event);
    if (!*event)
        return no_memory(error);
    device_own(device, &(*event)->object, free);
    return TENON_OK;
}

tenon_status plugin_event_destroy(tenon_device *device, tenon_event *event, tenon_error *error) {
    return device_drop(device, &event->object);
}

tenon_status plugin_event_record(tenon_device *device, tenon_stream *stream, tenon_event *event,
                                 tenon_error *error) {
    return TENON_OK;
}

// With real queues, hold on to the event's record as it is now: it may be replaced (STREAM-02).
tenon_status plugin_stream_wait_event(tenon_device *device, tenon_stream *stream,
                                      tenon_event *event, tenon_error *error) {
    return TENON_OK;
}

tenon_status plugin_event_query(tenon_device *device, tenon_event *event, uint32_t *done,
                                tenon_error *error) {
    *done = 1;
    return TENON_OK;
}

tenon_status plugin_event_sync(tenon_device *device, tenon_event *event, tenon_error *error) {
    return TENON_OK;
}
