// An open device, and the list of what it owns.

#include "internal.h"

tenon_status plugin_device_open(tenon_instance *instance, uint32_t index,
                                const tenon_device_options *given, tenon_device **out,
                                tenon_error *error) {
    tenon_device_options options;
    TENON_TRY(check_index(index, error));
    TENON_TRY(tenon_read_device_options(&options, given, error));
    TENON_TRY(no_flags(options.flags, error));

    tenon_device *device = malloc(sizeof *device);
    if (!device)
        return no_memory(error);
    // Blocking calls run on the caller's thread. A driver that needs streams for them wants a few.
    const uint32_t blocking_streams = 0;
    tenon_status status = tenon_stream_pool_init(&device->pool, device, &stream_ops,
                                                 options.stream_limit, blocking_streams, error);
    if (status != TENON_OK) {
        free(device);
        return status;
    }
    device->instance = instance;
    device->objects.previous = device->objects.next = &device->objects;
    pthread_mutex_init(&device->lock, NULL);
    *out = device;
    return TENON_OK;
}

tenon_status plugin_device_close(tenon_device *device, tenon_error *error) {
    // The pool goes first, because it waits for the work that may be using the rest.
    tenon_status status = tenon_stream_pool_destroy(&device->pool, error);
    if (status == TENON_WOULD_BLOCK)
        return status; // The driver no longer answers, and the work may still be running.
    // Newest first, so kernels go before their modules.
    for (object *owned = device->objects.next, *next; owned != &device->objects; owned = next) {
        next = owned->next;
        owned->destroy(owned);
    }
    pthread_mutex_destroy(&device->lock);
    free(device);
    return status;
}

void device_own(tenon_device *device, object *owned, void (*destroy)(void *)) {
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
    owned->destroy(owned);
    return TENON_OK;
}
