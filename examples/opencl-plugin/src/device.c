// An open device, which is an OpenCL context of its own (INIT-10), and the list of what it owns.

#include "internal.h"

// OpenCL needs a queue for everything, so this many blocking calls can run at once (POOL-07).
#define BLOCKING_STREAMS 4

tenon_status plugin_device_open(tenon_instance *instance, uint32_t index,
                                const tenon_device_options *given, tenon_device **out,
                                tenon_error *error) {
    const hardware *found = find_hardware(instance, index, error);
    if (!found)
        return TENON_INVALID_ARGUMENT;
    tenon_device_options options;
    TENON_TRY(tenon_read_device_options(&options, given, error));
    TENON_TRY(no_flags(options.flags, error));

    tenon_device *device = malloc(sizeof *device);
    if (!device)
        return no_memory(error);
    *device = (tenon_device){.cl = &instance->cl, .hardware = found};
    tenon_status status = tenon_stream_pool_init(&device->pool, device, &stream_ops,
                                                 options.stream_limit, BLOCKING_STREAMS, error);
    if (status != TENON_OK) {
        free(device);
        return status;
    }
    device->objects.previous = device->objects.next = &device->objects;
    pthread_mutex_init(&device->lock, NULL);
    pthread_mutex_init(&device->memory_lock, NULL);

    cl_int result;
    device->context = device->cl->CreateContext(NULL, 1, &found->id, NULL, NULL, &result);
    if (result == CL_SUCCESS)
        *out = device;
    else
        plugin_device_close(device, NULL);
    return driver_check(result, "make a context", error);
}

tenon_status plugin_device_close(tenon_device *device, tenon_error *error) {
    // The pool goes first, because it waits for the work that may be using the rest.
    tenon_status status = tenon_stream_pool_destroy(&device->pool, error);
    if (status == TENON_WOULD_BLOCK)
        return status; // The driver no longer answers, and the work may still be running.
    // Newest first, so kernels go before their modules.
    while (device->objects.next != &device->objects)
        device_drop(device, device->objects.next);
    if (device->context)
        device->cl->ReleaseContext(device->context);
    pthread_mutex_destroy(&device->lock);
    pthread_mutex_destroy(&device->memory_lock);
    free(device);
    return status;
}

void device_own(tenon_device *device, object *owned, void (*destroy)(tenon_device *, void *)) {
    pthread_mutex_lock(&device->lock);
    *owned = (object){&device->objects, device->objects.next, destroy};
    owned->previous->next = owned->next->previous = owned;
    pthread_mutex_unlock(&device->lock);
}

tenon_status device_drop(tenon_device *device, object *owned) {
    pthread_mutex_lock(&device->lock);
    owned->previous->next = owned->next;
    owned->next->previous = owned->previous;
    pthread_mutex_unlock(&device->lock);
    owned->destroy(device, owned);
    free(owned);
    return TENON_OK;
}
