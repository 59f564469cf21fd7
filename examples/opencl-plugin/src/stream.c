// Streams, which are in-order command queues, and events.
//
// OpenCL cannot say whether a queue is idle, only whether a command has ended. So a stream keeps
// the `cl_event` of its newest command, and a Tenon event keeps that of a marker.

#include "internal.h"

struct tenon_stream {
    cl_command_queue queue;
    pthread_mutex_t lock; // Held from queueing a command until it is `newest`. No query takes it.
    cl_event newest;      // Null before the first command.
};

struct tenon_event {
    object object;
    cl_event record; // Null before the first record.
};

// Gives a reference of the caller's own, which stays good if another thread replaces `*slot`.
static cl_event hold(tenon_device *device, const cl_event *slot) {
    pthread_mutex_lock(&device->lock);
    cl_event held = *slot;
    if (held)
        device->cl->RetainEvent(held);
    pthread_mutex_unlock(&device->lock);
    return held;
}

static void let_go(tenon_device *device, cl_event held) {
    if (held)
        device->cl->ReleaseEvent(held);
}

// Hands a reference over to `*slot`, in place of the one that is there.
static void replace(tenon_device *device, cl_event *slot, cl_event held) {
    pthread_mutex_lock(&device->lock);
    cl_event earlier = *slot;
    *slot = held;
    pthread_mutex_unlock(&device->lock);
    let_go(device, earlier);
}

// The only error that may come after its call has returned (STREAM-04).
static tenon_status lost(cl_int result, tenon_error *error) {
    return tenon_fail_vendor(error, TENON_DEVICE_LOST, result, "work ended with OpenCL error %d",
                             result);
}

// Says whether a held command has ended, and lets it go.
static tenon_status has_ended(tenon_device *device, cl_event held, uint32_t *done,
                              tenon_error *error) {
    cl_int state = CL_COMPLETE, result = CL_SUCCESS;
    if (held)
        result = device->cl->GetEventInfo(held, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                                          &state, NULL);
    let_go(device, held);
    TENON_TRY(driver_check(result, "query an event", error));
    *done = state == CL_COMPLETE;
    return state < 0 ? lost(state, error) : TENON_OK;
}

static tenon_status create_stream(tenon_device *device, tenon_stream **out, tenon_error *error) {
    tenon_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return no_memory(error);
    cl_int result;
    stream->queue = device->cl->CreateCommandQueueWithProperties(
        device->context, device->hardware->id, NULL, &result);
    if (result != CL_SUCCESS) {
        free(stream);
        return driver_check(result, "make a queue", error);
    }
    pthread_mutex_init(&stream->lock, NULL);
    *out = stream;
    return TENON_OK;
}

static void destroy_stream(tenon_device *device, tenon_stream *stream) {
    let_go(device, stream->newest);
    device->cl->ReleaseCommandQueue(stream->queue);
    pthread_mutex_destroy(&stream->lock);
    free(stream);
}

tenon_status plugin_stream_query(tenon_device *device, tenon_stream *stream, uint32_t *done,
                                 tenon_error *error) {
    return has_ended(device, hold(device, &stream->newest), done, error);
}

tenon_status plugin_stream_sync(tenon_device *device, tenon_stream *stream, tenon_error *error) {
    // A wait that fails does not stop the work, so it is no `TENON_DEVICE_LOST`.
    TENON_TRY(driver_check(device->cl->Finish(stream->queue), "wait for a queue", error));
    // `clFinish` succeeds even if a command has failed.
    uint32_t done;
    return plugin_stream_query(device, stream, &done, error);
}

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

tenon_status stream_submit(tenon_device *device, tenon_stream *stream, enqueue_fn *enqueue,
                           void *details, const char *what, tenon_error *error) {
    tenon_stream *used;
    TENON_TRY(tenon_stream_pool_begin(&device->pool, stream, &used, error));
    cl_event end;
    pthread_mutex_lock(&used->lock);
    cl_int result = enqueue(device->cl, used->queue, details, &end);
    if (result == CL_SUCCESS)
        replace(device, &used->newest, end);
    pthread_mutex_unlock(&used->lock);
    // Until a flush, OpenCL may hold work back from a host that polls or a queue that waits. The
    // work is queued whatever the flush says, so the call must not fail: waiting flushes too.
    if (result == CL_SUCCESS && device->cl->Flush(used->queue) != CL_SUCCESS)
        device->cl->Finish(used->queue);
    tenon_status queued = driver_check(result, what, error);
    return tenon_stream_pool_end(&device->pool, stream, used, queued, error);
}

static void destroy_event(tenon_device *device, void *object) {
    let_go(device, ((tenon_event *)object)->record);
}

tenon_status plugin_event_create(tenon_device *device, uint32_t flags, tenon_event **event,
                                 tenon_error *error) {
    TENON_TRY(no_flags(flags, error));
    *event = calloc(1, sizeof **event);
    if (!*event)
        return no_memory(error);
    device_own(device, &(*event)->object, destroy_event);
    return TENON_OK;
}

tenon_status plugin_event_destroy(tenon_device *device, tenon_event *event, tenon_error *error) {
    return device_drop(device, &event->object);
}

static cl_int enqueue_marker(const driver *cl, cl_command_queue queue, void *held, cl_event *end) {
    cl_int result = cl->EnqueueMarkerWithWaitList(queue, 0, NULL, end);
    if (result == CL_SUCCESS) {
        cl->RetainEvent(*end);
        *(cl_event *)held = *end;
    }
    return result;
}

// A marker, and not the stream's `newest`, so that it covers what came through the native handle.
tenon_status plugin_event_record(tenon_device *device, tenon_stream *stream, tenon_event *event,
                                 tenon_error *error) {
    cl_event marker = NULL;
    tenon_status status = stream_submit(device, stream, enqueue_marker, &marker, "record", error);
    if (status == TENON_OK)
        replace(device, &event->record, marker);
    else
        let_go(device, marker);
    return status;
}

static cl_int enqueue_wait(const driver *cl, cl_command_queue queue, void *record, cl_event *end) {
    return cl->EnqueueBarrierWithWaitList(queue, 1, record, end);
}

// The barrier keeps the record that it waits for, whatever becomes of the event (STREAM-02).
tenon_status plugin_stream_wait_event(tenon_device *device, tenon_stream *stream,
                                      tenon_event *event, tenon_error *error) {
    cl_event record = hold(device, &event->record);
    tenon_status status =
        record ? stream_submit(device, stream, enqueue_wait, &record, "wait", error) : TENON_OK;
    let_go(device, record);
    return status;
}

tenon_status plugin_event_query(tenon_device *device, tenon_event *event, uint32_t *done,
                                tenon_error *error) {
    return has_ended(device, hold(device, &event->record), done, error);
}

tenon_status plugin_event_sync(tenon_device *device, tenon_event *event, tenon_error *error) {
    cl_event record = hold(device, &event->record);
    cl_int result = record ? device->cl->WaitForEvents(1, &record) : CL_SUCCESS;
    let_go(device, record);
    if (result == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        return lost(result, error);
    return driver_check(result, "wait for an event", error);
}

static tenon_status device_handles(tenon_device *device, uint64_t *native_device,
                                   uint64_t *native_context, tenon_error *error) {
    *native_device = (uintptr_t)device->hardware->id;
    *native_context = (uintptr_t)device->context;
    return TENON_OK;
}

static tenon_status stream_handle(tenon_device *device, tenon_stream *stream,
                                  uint64_t *native_stream, tenon_error *error) {
    *native_stream = (uintptr_t)stream->queue;
    return TENON_OK;
}

const tenon_native_handles native_handles = {sizeof native_handles, TENON_NATIVE_OPENCL,
                                             device_handles, stream_handle};
