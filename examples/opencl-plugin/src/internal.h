// What the plugin's files share. Each slot's contract is in its comment in tenon/plugin.h.

#pragma once

#include <stdbool.h>
#include <tenon/plugin.h>
#include <tenon/stream_pool.h>

#include "driver.h"

// OpenCL's largest type, `long16`, which every device can align to.
#define ALIGNMENT 128
#define MAX_ARGS_SIZE 1024

// A device that `init` found.
typedef struct hardware {
    cl_device_id id;
    uint64_t max_allocation;
    bool has_fine_grain; // Whether the host can touch its SVM without mapping it.
    tenon_device_info info;
} hardware;

struct tenon_instance {
    driver cl;
    tenon_platform_info info;
    hardware *devices;
    uint32_t device_count;
};

// The first field of everything that a device owns, so that closing it can free the rest (INIT-08).
typedef struct object {
    struct object *previous, *next;
    void (*destroy)(tenon_device *device, void *object);
} object;

struct tenon_device {
    const driver *cl;
    const hardware *hardware;
    cl_context context;
    tenon_stream_pool pool;
    pthread_mutex_t lock; // Guards `objects`, and the `cl_event` of each stream and event.
    object objects;       // The head of a ring, newest first.

    pthread_mutex_t memory_lock; // Guards the two fields below.
    void *allocations;           // A `tsearch` tree, by address.
    size_t allocation_count;
};

struct tenon_module {
    object object;
    cl_program program;
};

// Gives null, and says why, for an index past the count.
const hardware *find_hardware(tenon_instance *instance, uint32_t index, tenon_error *error);

// Gives the device an object from `malloc`. `destroy` releases what it holds, but does not free it.
void device_own(tenon_device *device, object *owned, void (*destroy)(tenon_device *, void *));
// Ends an object of the device.
tenon_status device_drop(tenon_device *device, object *owned);

// Lets a kernel reach all of the device's memory. The caller holds `memory_lock`.
cl_int memory_declare(tenon_device *device, cl_kernel kernel);

extern const tenon_stream_ops stream_ops;
extern const tenon_native_handles native_handles;
extern const tenon_managed_memory managed_memory;

// Makes one `clEnqueue` call, which is described by `details`.
typedef cl_int enqueue_fn(const driver *cl, cl_command_queue queue, void *details, cl_event *end);
// Queues work on `stream` or, if that is null, runs it to its end. `what` is for `driver_check`.
tenon_status stream_submit(tenon_device *device, tenon_stream *stream, enqueue_fn *enqueue,
                           void *details, const char *what, tenon_error *error);

static inline tenon_status no_flags(uint32_t flags, tenon_error *error) {
    return flags ? tenon_fail(error, TENON_UNSUPPORTED, "unknown flags %#x", flags) : TENON_OK;
}

static inline tenon_status no_memory(tenon_error *error) {
    return tenon_fail(error, TENON_OUT_OF_MEMORY, "the host is out of memory");
}

// The slots of the manifest's ABI version. `init` is the function `plugin_init`, and so on.
#define SLOTS TENON_SLOTS_1_0

// Declared from the table's own types, so that a wrong signature does not compile.
#define DECLARE(slot) __typeof__(*((tenon_plugin *)0)->slot) plugin_##slot;
SLOTS(DECLARE)
