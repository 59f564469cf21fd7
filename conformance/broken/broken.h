// The plugin that tests the kit. It runs `cpu-grid` images, and behaves as its file is named:
//
//     threaded.so     conforms, with a thread for each stream and every capability
//     minimal.so      conforms, and is synchronous, with small limits and no capability
//     synchronous.so  conforms, with every capability and no thread
//     unpinned.so     conforms, with threads and without CAP_LIVE_PINNED
//     serial.so       is the same, with a single queue
//     four-devices.so conforms, and its third device declines to open and its fourth takes no image
//     watchdog-*.so   conform, and end a long kernel: `cuts` its loop, `kills` it, `resets` the device
//     caching.so      conforms, and keeps the latest 1,024 small blocks that are freed
//     FAULT.so        is the threaded one with that one fault
//
// tests/matrix finds each `FAULT(check, name)` in these sources. That check must catch it.

#ifndef BROKEN_H
#define BROKEN_H

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tenon/kernel.h>
#include <tenon/plugin.h>

bool is_called(const char *name);
#define FAULT(check, name) is_called(name)
#define MINIMAL is_called("minimal")
#define SYNCHRONOUS (MINIMAL || is_called("synchronous"))

// Like a driver with one queue: a blocking call waits for every stream, and a copy for its own.
#define SERIAL                                                                                     \
    (FAULT("stream.query", "says-done-on-a-single-queue") ||                                       \
     FAULT("stream.query", "syncs-in-a-query-on-a-single-queue") || is_called("serial"))
#define UNPINNED                                                                                   \
    (FAULT("stream.query", "says-done-without-live-pinned") || SERIAL || is_called("unpinned"))

// The kit makes only a driverless plugin short of resources.
#define IGNORES_SHORT_WRITES FAULT("init.short-of-resources", "ignores-a-short-write")
#define KEEPS_FILE_ON_FAILURE FAULT("init.short-of-resources", "keeps-the-file-of-a-failed-load")
#define TRUSTS_MALLOC FAULT("init.short-of-resources", "trusts-malloc")
#define DRIVERLESS                                                                                 \
    (IGNORES_SHORT_WRITES || KEEPS_FILE_ON_FAILURE || TRUSTS_MALLOC ||                             \
     FAULT("init.works-after-fork", "claims-to-be-driverless"))

// What a device must free when it closes. It comes first in each such struct.
typedef struct object {
    struct object *next;
    void (*free)(struct object *);
} object;

typedef struct {
    object head;
    uint32_t kind;
    uint64_t address, length;
    void *block;
} allocation;

// A point in a stream's work. With no stream, it has always been passed.
typedef struct {
    tenon_stream *stream;
    uint64_t count;
} mark;

typedef struct work {
    struct work *next;
    enum { COPY, FILL, LAUNCH, WAIT, STAMP, REFUSE, CALL } kind;
    void *to;
    const void *from; // For a launch, its arguments.
    uint64_t length;
    uint8_t value;
    void *owned;
    void (*function)(void *to); // For a call.
    const tenon_cpu_kernel *kernel;
    bool is_wait_kernel;
    tenon_launch_desc shape;
    mark until;
    const tenon_event *event;
    tenon_event *stamped; // Null once that has been recorded again or destroyed.
} work;

struct tenon_instance {
    tenon_services services;
    const tenon_services *lent;
    pid_t process;
    int descriptor;
    uint64_t allocated;
    tenon_device *last_opened;
};

// `lock` guards the device, its streams and its events, and `changed` tells of any change to them.
struct tenon_device {
    tenon_instance *instance;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pid_t opener;
    object *objects;
    tenon_stream *streams;
    uint32_t index, limit, stream_count, leased, allocations, modules;
    uint64_t releases, allocated;
    bool closing, lost, stalled;
    work staged;
};

struct tenon_stream {
    tenon_stream *next;
    tenon_device *device;
    pthread_t worker;
    pid_t holder;
    work *first, *last;
    uint64_t queued, finished, released_at;
    uint64_t last_work, last_launch, waits; // Counts of `queued`, and the waits since a sync.
    object *retired;
    bool leased, has_waited;
    tenon_status failure;
};

struct tenon_event {
    object head;
    mark record;
    bool timed;
    int64_t time;
};

// platform.c
void describe(tenon_device_info *info);
tenon_status no_flags(uint32_t flags, tenon_error *error);
tenon_status known_index(uint32_t index, tenon_error *error);
void leak(void);

// device.c
void adopt(tenon_device *device, object *child, void (*free)(object *));
tenon_status destroy(tenon_device *device, object *child);
tenon_status usable(tenon_device *device, tenon_error *error);
const allocation *allocation_at(tenon_device *device, uint64_t address);
void scramble_all_but(tenon_device *device, const uint64_t *declared, size_t count);
uint64_t count_allocated(tenon_device *device, uint64_t change);

// stream.c
tenon_stream *make_stream(tenon_device *device);
void end_streams(tenon_device *device);
tenon_status submit(tenon_device *device, tenon_stream *stream, work item, tenon_error *error);

// launch.c
void catch_traps(void);
bool run_grid(const work *launch);

// module.c
const tenon_cpu_kernel *find_kernel(tenon_module *module, const char *name);

// abi_1_2.c
void add_abi_1_2(tenon_plugin *table);

// The slots, declared by their types in the table.
#define DECLARE(slot) __typeof__(*((tenon_plugin *)0)->slot) slot_##slot;
TENON_SLOTS_1_1(DECLARE)

#endif
