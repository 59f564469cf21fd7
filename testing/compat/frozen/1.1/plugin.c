// The plugin of 1.0, raised to 1.1. This file takes the place of ../1.0/plugin/plugin.c.

#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include "../1.0/plugin/internal.h"

TENON_MANIFEST("frozen", "0.2.0", 1.1, 1.0, TENON_FORMATS("cpu-grid"));

struct tenon_event {
    object object;
    int timed;
    _Atomic int64_t recorded_at; // In nanoseconds, or 0 before the first record.
};

static tenon_status event_create(tenon_device *device, uint32_t flags, tenon_event **event,
                                 tenon_error *error) {
    TENON_TRY(no_flags(flags & ~(uint32_t)TENON_EVENT_TIMING, error));
    *event = calloc(1, sizeof **event);
    if (!*event)
        return no_memory(error);
    (*event)->timed = flags == TENON_EVENT_TIMING;
    device_own(device, &(*event)->object, free);
    return TENON_OK;
}

// All work finishes inside its call, so a record finishes now.
static tenon_status event_record(tenon_device *device, tenon_stream *stream, tenon_event *event,
                                 tenon_error *error) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->recorded_at = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
    return TENON_OK;
}

static tenon_status event_elapsed(tenon_device *device, tenon_event *start, tenon_event *end,
                                  int64_t *nanoseconds, tenon_error *error) {
    if (!start->timed || !end->timed)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "an event is not timed");
    if (!start->recorded_at || !end->recorded_at)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "an event has never been recorded");
    *nanoseconds = end->recorded_at - start->recorded_at;
    return TENON_OK;
}

static tenon_status memory_info(tenon_device *device, tenon_memory_info *out, tenon_error *error) {
    tenon_memory_info info = {.free_size = (uint64_t)get_avphys_pages() * (uint64_t)getpagesize(),
                              .total_size = device->instance->memory_size};
    return tenon_write_memory_info(out, &info, error);
}

static tenon_status kernel_info(tenon_device *device, tenon_kernel *kernel, uint32_t shared_size,
                                tenon_kernel_info *out, tenon_error *error) {
    if (shared_size > MAX_SHARED_SIZE)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "%u bytes of shared memory; the most is %u",
                          shared_size, MAX_SHARED_SIZE);
    tenon_kernel_info info = {.max_block_threads = MAX_BLOCK_THREADS,
                              .max_shared_size = MAX_SHARED_SIZE,
                              .suggested_block_threads = 256};
    return tenon_write_kernel_info(out, &info, error);
}

#define FILL(slot) .slot = plugin_##slot,

tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
    tenon_plugin table = {SLOTS(FILL)};
    // A host of 1.0 gets the events of 1.0, which refuse the flag (VER-08).
    if (host && host->abi_minor >= 1) {
        table.event_create = event_create;
        table.event_record = event_record;
        table.event_elapsed = event_elapsed;
        table.memory_info = memory_info;
        table.kernel_info = kernel_info;
    }
    return tenon_answer(&tenon_manifest, &table, host, plugin);
}
