// Open devices, the objects that they hold, and their memory.

#include "broken.h"

tenon_status slot_device_open(tenon_instance *instance, uint32_t index,
                              const tenon_device_options *given, tenon_device **opened,
                              tenon_error *error) {
    tenon_device_options options;
    TENON_TRY(known_index(index, error));
    TENON_TRY(tenon_read_device_options(&options, given, error));
    TENON_TRY(no_flags(options.flags, error));
    if (FAULT("pool.limit-of-zero", "takes-zero-for-a-default") && options.stream_limit == 0)
        options.stream_limit = 32;
    if (options.stream_limit == 0)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the stream limit is 0");
    if (index == 2)
        return tenon_fail(error, TENON_FAILED, "another process has this device to itself");
    if (FAULT("pool.many-streams", "has-at-most-32-streams") && options.stream_limit > 32)
        options.stream_limit = 32;
    if (FAULT("init.device-opened-twice", "keeps-one-device-for-each-index") &&
        instance->last_opened)
        return *opened = instance->last_opened, TENON_OK;

    if (!MINIMAL)
        catch_traps();
    tenon_device *device = *opened = instance->last_opened = calloc(1, sizeof *device);
    device->instance = instance;
    device->index = index;
    device->limit = options.stream_limit;
    device->opener = gettid();
    pthread_mutex_init(&device->lock, NULL);
    pthread_cond_init(&device->changed, NULL);
    while (FAULT("pool.starts-empty", "fills-the-pool-in-advance") &&
           device->stream_count < device->limit)
        make_stream(device);
    return TENON_OK;
}

tenon_status slot_device_close(tenon_device *device, tenon_error *error) {
    (void)error;
    if (FAULT("init.device-opened-twice", "keeps-one-device-for-each-index") ||
        FAULT("init.cycles-stay-flat", "leaves-its-threads-running"))
        return TENON_OK;
    end_streams(device);
    if (!FAULT("init.handles-stay-flat", "leaves-device-memory-taken-when-it-closes"))
        count_allocated(device, -device->allocated);
    while (device->objects && !FAULT("init.close-frees", "leaks-what-the-device-holds"))
        destroy(device, device->objects);
    if (FAULT("init.handles-stay-flat", "leaks-when-a-device-closes"))
        leak();
    free(device);
    return TENON_OK;
}

void adopt(tenon_device *device, object *child, void (*free)(object *)) {
    pthread_mutex_lock(&device->lock);
    *child = (object){device->objects, free};
    device->objects = child;
    pthread_mutex_unlock(&device->lock);
}

tenon_status destroy(tenon_device *device, object *child) {
    object **link = &device->objects;
    pthread_mutex_lock(&device->lock);
    while (*link != child)
        link = &(*link)->next;
    *link = child->next;
    pthread_mutex_unlock(&device->lock);
    if (child->free)
        child->free(child);
    free(child);
    return TENON_OK;
}

// Keeps `block` in place of the oldest of the latest 1,024 small ones, which it gives back.
static void *swap_with_cache(void *block) {
    static void *cache[1024];
    static _Atomic size_t next;
    return __atomic_exchange_n(&cache[next++ % 1024], block, __ATOMIC_ACQ_REL);
}

static void free_block(object *head) {
    allocation *memory = (allocation *)head;
    if (is_called("caching") && memory->length <= 16 << 10)
        memory->block = swap_with_cache(memory->block);
    if (FAULT("init.memory-stays-flat", "never-frees-small-pinned-memory") &&
        memory->kind == TENON_MEMORY_PINNED && memory->length == 1024)
        return;
    if (FAULT("init.memory-stays-flat", "never-frees-large-blocks") && memory->length >= 32 << 20)
        return;
    if (!FAULT("init.cycles-stay-flat", "never-frees-memory"))
        free(memory->block);
}

const allocation *allocation_at(tenon_device *device, uint64_t address) {
    const allocation *found = NULL;
    pthread_mutex_lock(&device->lock);
    for (const object *each = device->objects; each && !found; each = each->next) {
        const allocation *memory = (const allocation *)each;
        if (each->free == free_block && address - memory->address < memory->length)
            found = memory;
    }
    pthread_mutex_unlock(&device->lock);
    return found;
}

static bool is_among(const allocation *memory, const uint64_t *addresses, size_t count) {
    while (count-- > 0)
        if (addresses[count] - memory->address < memory->length)
            return true;
    return false;
}

// Stands for a driver that pages out whatever a launch does not declare. A second call undoes it.
void scramble_all_but(tenon_device *device, const uint64_t *declared, size_t count) {
    pthread_mutex_lock(&device->lock);
    for (const object *each = device->objects; each; each = each->next) {
        const allocation *memory = (const allocation *)each;
        if (each->free == free_block && !is_among(memory, declared, count))
            for (uint64_t i = 0; i < memory->length; i++)
                ((uint8_t *)memory->address)[i] ^= 0xff;
    }
    pthread_mutex_unlock(&device->lock);
}

uint64_t count_allocated(tenon_device *device, uint64_t change) {
    __atomic_add_fetch(&device->allocated, change, __ATOMIC_RELAXED);
    return __atomic_add_fetch(&device->instance->allocated, change, __ATOMIC_RELAXED);
}

tenon_status slot_memory_alloc(tenon_device *device, uint32_t kind, uint64_t length, uint32_t flags,
                               uint64_t *address, tenon_error *error) {
    tenon_device_info info;
    describe(&info);
    TENON_TRY(usable(device, error));
    TENON_TRY(no_flags(FAULT("ver.unknown-flags", "ignores-memory-flags") ? 0 : flags, error));
    if (kind > TENON_MEMORY_PINNED)
        return tenon_fail(error, TENON_UNSUPPORTED, "unknown kind of memory %u", kind);
    if (FAULT("mem.size-zero", "allocates-a-byte-for-none") && length == 0)
        length = 1;
    if (length == 0)
        return *address = 0, TENON_OK;
    if (FAULT("mem.impossible-size", "rounds-sizes-up-unchecked"))
        length = (length + 255) & ~255ull;
    if (length > info.memory_size || count_allocated(device, 0) + length > info.memory_size)
        return tenon_fail(error, TENON_OUT_OF_MEMORY, "the device has too little memory left");

    if (FAULT("mem.many-allocations", "wraps-its-table-of-1024") && ++device->allocations > 1024)
        return *address = ((allocation *)device->objects)->address, TENON_OK;
    allocation *memory = calloc(1, sizeof *memory);
    size_t header = FAULT("mem.aligned-and-apart", "puts-a-header-before-the-block") ? 16 : 0;
    if (posix_memalign(&memory->block, info.alignment, header + length) != 0)
        return free(memory), tenon_fail(error, TENON_OUT_OF_MEMORY, "the host has no memory left");
    memory->kind = kind;
    memory->length = length;
    *address = memory->address = (uintptr_t)memory->block + header;
    count_allocated(device, length);
    adopt(device, &memory->head, free_block);
    return TENON_OK;
}

tenon_status slot_memory_free(tenon_device *device, uint32_t kind, uint64_t address,
                              tenon_error *error) {
    (void)kind, (void)error;
    allocation *memory = (allocation *)allocation_at(device, address);
    if (!memory)
        return TENON_OK;
    count_allocated(device, -memory->length);
    return destroy(device, &memory->head);
}

tenon_status slot_memory_info(tenon_device *device, tenon_memory_info *info, tenon_error *error) {
    tenon_device_info about;
    describe(&about);
    tenon_memory_info ours = {.size = sizeof ours, .total_size = about.memory_size};
    ours.free_size = ours.total_size;
    if (!FAULT("mem.free-and-total", "calls-all-memory-free"))
        ours.free_size -= count_allocated(device, 0);
    if (FAULT("mem.free-and-total", "adds-the-hosts-memory-to-the-total"))
        ours.total_size *= 2;
    if (FAULT("ver.short-structs", "overruns-the-memory-info"))
        return *info = ours, TENON_OK;
    return tenon_write_memory_info(info, &ours, error);
}

static tenon_status copy(tenon_device *device, tenon_stream *stream, void *to, const void *from,
                         uint64_t length, tenon_error *error) {
    if (FAULT("mem.every-size", "skips-a-last-piece-that-is-whole") && length % (1 << 16) == 0)
        length -= length ? 1 << 16 : 0;
    if (SERIAL && stream) {
        TENON_TRY(slot_stream_sync(device, stream, error));
        stream = NULL;
    }
    work item = {.kind = COPY, .to = to, .from = from, .length = length};
    return length ? submit(device, stream, item, error) : TENON_OK;
}

tenon_status slot_copy_to_device(tenon_device *device, tenon_stream *stream, uint64_t to,
                                 const void *from, uint64_t length, tenon_error *error) {
    if (FAULT("mem.blocking-work-has-finished", "returns-once-an-upload-is-staged") && !stream) {
        void *staged = memcpy(malloc(length), from, length);
        TENON_TRY(submit(device, NULL, (work){.kind = WAIT}, error));
        device->staged = (work){.to = (void *)to, .from = staged, .length = length};
        device->staged.owned = staged;
        return TENON_OK;
    }
    if (FAULT("stream.pinned-source", "stages-every-source-during-the-call") && length) {
        void *staged = memcpy(malloc(length), from, length);
        work item = {.kind = COPY, .to = (void *)to, .from = staged, .length = length};
        item.owned = staged;
        return submit(device, stream, item, error);
    }
    if (FAULT("init.work-stays-flat", "leaks-when-it-stages-ordinary-memory") && stream &&
        !allocation_at(device, (uintptr_t)from))
        leak();
    if (FAULT("ver.every-device", "sends-only-1-mib-to-other-devices") && device->index > 0 &&
        length > 1 << 20)
        length = 1 << 20;
    if (FAULT("mem.large-copies", "sends-only-the-first-piece") && stream && length > 1 << 20)
        length = 1 << 20;
    return copy(device, stream, (void *)to, from, length, error);
}

tenon_status slot_copy_to_host(tenon_device *device, tenon_stream *stream, void *to, uint64_t from,
                               uint64_t length, tenon_error *error) {
    static char bounce[4096];
    if (FAULT("init.many-threads", "shares-one-bounce-buffer") && !stream &&
        length <= sizeof bounce) {
        memcpy(bounce, (void *)from, length);
        usleep(20000); // The transfer.
        from = (uintptr_t)bounce;
    }
    if (FAULT("mem.every-kind-blocks", "returns-before-a-pinned-download-lands") && !stream &&
        allocation_at(device, (uintptr_t)to)) {
        device->staged = (work){.to = to, .from = (void *)from, .length = length};
        return TENON_OK;
    }
    return copy(device, stream, to, (void *)from, length, error);
}

tenon_status slot_copy_on_device(tenon_device *device, tenon_stream *stream, uint64_t to,
                                 uint64_t from, uint64_t length, tenon_error *error) {
    if (FAULT("stream.every-pair", "copies-on-an-engine-of-its-own"))
        stream = NULL;
    if (FAULT("mem.huge-copies", "copies-at-most-128-mib") && length > 128 << 20)
        length = 128 << 20;
    return copy(device, stream, (void *)to, (void *)from, length, error);
}

tenon_status slot_fill(tenon_device *device, tenon_stream *stream, uint64_t to, uint8_t value,
                       uint64_t length, tenon_error *error) {
    if (FAULT("mem.exact-copies", "fills-whole-words"))
        length = (length + 3) & ~3ull;
    if (FAULT("stream.random-programs", "fills-short-after-a-wait") && stream && stream->has_waited)
        length &= ~3ull;
    if (FAULT("stream.runs-in-order", "fills-on-the-host-at-once"))
        stream = NULL;
    if (FAULT("init.work-stays-flat", "leaks-for-the-ends-of-an-odd-fill") && length % 4)
        leak();
    const allocation *memory = FAULT("mem.huge-copies", "keeps-a-fills-offset-in-24-bits")
                                   ? allocation_at(device, to)
                                   : NULL;
    if (memory)
        to = memory->address + (to - memory->address) % (1 << 24);
    if (FAULT("ver.every-device", "fills-on-the-first-device-only") && device->index > 0)
        return TENON_OK;
    if (FAULT("init.work-stays-flat", "leaks-for-an-empty-fill") && !length)
        leak();
    work item = {.kind = FILL, .to = (void *)to, .value = value, .length = length};
    return length ? submit(device, stream, item, error) : TENON_OK;
}
