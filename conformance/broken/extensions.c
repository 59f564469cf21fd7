// The standard extensions. The minimal plugin offers none.

#include <sys/mman.h>

#include "broken.h"

// ---- host-memory/1 ------------------------------------------------------------------------------

// As a driver does, it keeps one list for the process and refuses ranges that overlap in part.
typedef struct registration {
    object head;
    struct registration *next;
    tenon_device *device;
    char *start, *end;
} registration;

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static registration *registry;

// Finds a range that overlaps this one, of `device` or, if that is null, of any.
static registration *registered(const tenon_device *device, const char *start, const char *end) {
    pthread_mutex_lock(&registry_lock);
    registration *found = registry;
    while (found && (start >= found->end || end <= found->start ||
                     (device && found->device != device)))
        found = found->next;
    pthread_mutex_unlock(&registry_lock);
    return found;
}

static void unlist(object *head) {
    registration *gone = (registration *)head, **link = &registry;
    pthread_mutex_lock(&registry_lock);
    while (*link != gone)
        link = &(*link)->next;
    *link = gone->next;
    pthread_mutex_unlock(&registry_lock);
}

static tenon_status host_register(tenon_device *device, void *start, uint64_t length,
                                  uint32_t flags, tenon_error *error) {
    registration range = {.device = device, .start = start, .end = (char *)start + length};
    TENON_TRY(no_flags(flags, error));
    if (FAULT("pin.any-range", "registers-whole-pages"))
        range.start -= (uintptr_t)start % 4096;
    const registration *other = registered(NULL, range.start, range.end);
    bool is_same = other && other->start == range.start && other->end == range.end;
    if (other && (!is_same || FAULT("pin.several-devices", "lets-one-device-register-a-range")))
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the memory is already registered");

    registration *made = memcpy(malloc(sizeof range), &range, sizeof range);
    pthread_mutex_lock(&registry_lock);
    made->next = registry;
    registry = made;
    pthread_mutex_unlock(&registry_lock);
    if (!FAULT("pin.close-unregisters", "keeps-registrations-after-closing"))
        adopt(device, &made->head, unlist);
    return TENON_OK;
}

static tenon_status host_unregister(tenon_device *device, void *start, tenon_error *error) {
    (void)error;
    return destroy(device, &registered(device, start, (char *)start + 1)->head);
}

static tenon_status device_address(tenon_device *device, const void *host, uint64_t *address,
                                   tenon_error *error) {
    const registration *range = registered(device, host, (const char *)host + 1);
    if (!range && FAULT("pin.device-address", "gives-no-address-for-pinned-memory"))
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the memory is not registered");
    if (range && FAULT("pin.device-address", "gives-the-start-of-the-range"))
        host = range->start;
    *address = (uintptr_t)host;
    return TENON_OK;
}

// ---- peer-copy/1 --------------------------------------------------------------------------------

static tenon_status copy_peer(tenon_device *device, tenon_stream *stream, tenon_device *to_device,
                              uint64_t to, tenon_device *from_device, uint64_t from,
                              uint64_t length, tenon_error *error) {
    (void)from_device;
    if (FAULT("peer.exact", "copies-only-away-from-its-streams-device") && to_device == device)
        return slot_copy_on_device(device, stream, from, to, length, error);
    if (FAULT("peer.large", "stages-only-the-first-piece-for-a-peer") && length > 1 << 20)
        length = 1 << 20;
    if (FAULT("peer.in-order", "copies-to-a-peer-at-once"))
        stream = NULL;
    return slot_copy_on_device(device, stream, to, from, length, error);
}

// ---- host-callback/1 ----------------------------------------------------------------------------

static void *run_call(void *call) {
    ((work *)call)->function(((work *)call)->to);
    free(call);
    return NULL;
}

static void start_thread(void *call) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_call, call);
    pthread_detach(thread);
}

static tenon_status callback_enqueue(tenon_device *device, tenon_stream *stream,
                                     tenon_host_fn function, void *data, tenon_error *error) {
    work item = {.kind = CALL, .function = function, .to = data};
    if (FAULT("callback.in-order", "refuses-null-data") && !data)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the data is null");
    if (FAULT("callback.in-order", "calls-back-at-once"))
        stream = NULL;
    if (FAULT("callback.counts-as-work", "leaves-a-callback-to-another-thread")) {
        item.to = memcpy(malloc(sizeof item), &item, sizeof item);
        item.function = start_thread;
    }
    return submit(device, stream, item, error);
}

// ---- managed-memory/1 ---------------------------------------------------------------------------

static tenon_status managed_alloc(tenon_device *device, uint64_t length, uint32_t flags,
                                  uint64_t *address, tenon_error *error) {
    if (FAULT("init.close-frees-managed", "keeps-managed-memory-after-closing"))
        return *address = (uintptr_t)malloc(length), TENON_OK;
    if (FAULT("managed.sizes", "allocates-a-managed-byte-for-none") && length == 0)
        length = 1;
    if (FAULT("managed.both-sides", "hides-managed-memory-from-the-host") ||
        FAULT("managed.beside-a-kernel", "hides-managed-memory-from-the-host")) {
        *address = (uintptr_t)mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        return TENON_OK;
    }
    return slot_memory_alloc(device, TENON_MEMORY_DEVICE, length, flags, address, error);
}

static tenon_status managed_free(tenon_device *device, uint64_t address, tenon_error *error) {
    if (FAULT("init.extensions-stay-flat", "never-frees-managed-memory"))
        return TENON_OK;
    return slot_memory_free(device, TENON_MEMORY_DEVICE, address, error);
}

// ---- strided-copy/1 -----------------------------------------------------------------------------

static tenon_status copy_strided(tenon_device *device, tenon_stream *stream,
                                 const tenon_strided_desc *given, tenon_error *error) {
    tenon_strided_desc it;
    TENON_TRY(tenon_read_strided_desc(&it, given, error));
    TENON_TRY(no_flags(it.flags, error));
    if (it.direction < TENON_COPY_TO_DEVICE || it.direction > TENON_COPY_ON_DEVICE)
        return tenon_fail(error, TENON_UNSUPPORTED, "unknown direction %u", it.direction);
    if (FAULT("strided.descriptions", "takes-no-slices-for-one") && it.to && it.extent[2] == 0)
        it.extent[2] = 1;
    if (FAULT("strided.exact", "counts-a-slices-pitch-in-rows"))
        it.to_pitch[1] -= it.to_pitch[1] % it.to_pitch[0];
    if (FAULT("strided.exact", "takes-dense-rows-for-dense-slices") && it.extent[1] > 1 &&
        it.to_pitch[0] == it.extent[0])
        it.to_pitch[1] = it.extent[0] * it.extent[1];
    if (FAULT("strided.large", "narrows-a-pitch-to-16-bits"))
        it.from_pitch[0] = (uint16_t)it.from_pitch[0];
    if (FAULT("strided.large", "stops-at-65535-rows") && it.extent[1] > 65535)
        it.extent[1] = 65535;
    if (FAULT("strided.large", "stops-at-2048-slices") && it.extent[2] > 2048)
        it.extent[2] = 2048;
    if (FAULT("strided.interleaved", "takes-interleaved-rows-for-an-overlap") &&
        it.to - it.from < it.from_pitch[1])
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the two sides overlap");
    if (FAULT("strided.in-order", "copies-rows-at-once"))
        stream = NULL;
    for (uint64_t z = 0; z < it.extent[2]; z++) {
        for (uint64_t y = 0; y < it.extent[1]; y++) {
            uint64_t to = it.to + y * it.to_pitch[0] + z * it.to_pitch[1];
            uint64_t from = it.from + y * it.from_pitch[0] + z * it.from_pitch[1];
            TENON_TRY(slot_copy_on_device(device, stream, to, from, it.extent[0], error));
        }
    }
    return TENON_OK;
}

// ---- pattern-fill/1 -----------------------------------------------------------------------------

static tenon_status fill_pattern(tenon_device *device, tenon_stream *stream, uint64_t to,
                                 const void *pattern, uint64_t pattern_length, uint64_t length,
                                 tenon_error *error) {
    if (FAULT("fill.captured-and-in-order", "reads-a-pattern-late")) {
        for (uint64_t at = 0; at < length; at += pattern_length)
            TENON_TRY(slot_copy_to_device(device, stream, to + at, pattern, pattern_length, error));
        return TENON_OK;
    }
    if (FAULT("fill.captured-and-in-order", "fills-a-pattern-at-once"))
        stream = NULL;
    if (FAULT("fill.exact", "keeps-only-16-bytes-of-a-pattern") && pattern_length > 16)
        pattern_length = 16;
    if (FAULT("fill.exact", "calls-a-long-pattern-unsupported") && pattern_length > 256)
        return tenon_fail(error, TENON_UNSUPPORTED, "the pattern is too long");
    if (FAULT("fill.large", "keeps-only-64-kib-of-a-pattern") && pattern_length > 1 << 16)
        pattern_length = 1 << 16;
    uint64_t piece = FAULT("fill.large", "restarts-a-pattern-in-each-piece") ? 1 << 20 : length;
    char *bytes = malloc(length + 1);
    for (uint64_t at = 0; at < length; at++)
        bytes[at] = ((const char *)pattern)[at % piece % pattern_length];
    work item = {.kind = COPY, .to = (void *)to, .from = bytes, .length = length, .owned = bytes};
    return submit(device, stream, item, error);
}

// ---- device-limits/1 ----------------------------------------------------------------------------

// The one limit that it has. Like a driver's, it is shared by all who have the device open.
static _Atomic uint64_t stack_size = 1024;

static tenon_status known_limit(uint32_t limit, tenon_error *error) {
    if (limit != TENON_LIMIT_STACK_SIZE)
        return tenon_fail(error, TENON_UNSUPPORTED, "there is no limit %u", limit);
    return TENON_OK;
}

static tenon_status limit_get(tenon_device *device, uint32_t limit, uint64_t *value,
                              tenon_error *error) {
    (void)device;
    *value = stack_size;
    return known_limit(limit, error);
}

static tenon_status limit_set(tenon_device *device, uint32_t limit, uint64_t value,
                              tenon_error *error) {
    (void)device;
    if (FAULT("limit.unsupported", "ignores-a-limit-that-it-lacks") &&
        limit == TENON_LIMIT_HEAP_SIZE)
        return TENON_OK;
    TENON_TRY(known_limit(limit, error));
    if (FAULT("limit.set-or-refused", "narrows-a-limit-to-32-bits"))
        value = (uint32_t)value;
    if (value > 1 << 20)
        return tenon_fail(error, TENON_OUT_OF_MEMORY, "the stack is too large");
    stack_size = value;
    return TENON_OK;
}

// ---- The tables ---------------------------------------------------------------------------------

#define OFFER(wanted, type, ...)                                                                   \
    if (strcmp(name, wanted) == 0) {                                                               \
        static const type table = {sizeof table, 0, __VA_ARGS__};                                  \
        return &table;                                                                             \
    }

const void *slot_get_extension(tenon_instance *instance, const char *name) {
    if (FAULT("ver.unknown-extension", "ignores-an-extensions-revision") &&
        strncmp(name, "native-handles/", 15) == 0)
        return instance;
    if (MINIMAL)
        return NULL;
    if (FAULT("ver.unknown-revisions", "answers-for-any-revision-of-a-fill") &&
        strncmp(name, "pattern-fill/", 13) == 0)
        name = TENON_PATTERN_FILL;
    if (FAULT("ext.whole-tables", "leaves-an-extensions-slot-null"))
        OFFER(TENON_MANAGED_MEMORY, tenon_managed_memory, managed_alloc, NULL)
    OFFER(TENON_HOST_MEMORY, tenon_host_memory, host_register, host_unregister, device_address)
    OFFER(TENON_PEER_COPY, tenon_peer_copy, copy_peer)
    OFFER(TENON_HOST_CALLBACK, tenon_host_callback, callback_enqueue)
    OFFER(TENON_MANAGED_MEMORY, tenon_managed_memory, managed_alloc, managed_free)
    OFFER(TENON_STRIDED_COPY, tenon_strided_copy, copy_strided)
    OFFER(TENON_PATTERN_FILL, tenon_pattern_fill, fill_pattern)
    OFFER(TENON_DEVICE_LIMITS, tenon_device_limits, limit_get, limit_set)
    return NULL;
}
