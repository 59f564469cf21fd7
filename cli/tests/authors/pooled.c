// The CPU plugin, with tenon/stream_pool.h in place of its own pool. Its streams are asynchronous,
// so the kit can hold the header to the POOL rules with work really in flight.

#include <dlfcn.h>
#include <tenon/stream_pool.h>

TENON_MANIFEST("pooled", "1.0.0", 1.0, 1.0, TENON_FORMATS("cpu-grid"));

static tenon_plugin cpu = {.size = sizeof cpu};

// The handles are the CPU plugin's own, so that every other slot can be passed through.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry {
    tenon_device *device;
    tenon_stream_pool pool;
} entries[64];

// Finds the entry of `device`, and makes it that of `next`.
static tenon_stream_pool *hand_over(tenon_device *device, tenon_device *next) {
    struct entry *entry = entries;
    pthread_mutex_lock(&lock);
    while (entry->device != device)
        if (++entry == entries + sizeof entries / sizeof *entries)
            abort();
    entry->device = next;
    pthread_mutex_unlock(&lock);
    return &entry->pool;
}

static tenon_stream_pool *pool_of(tenon_device *device) {
    return hand_over(device, device);
}

static tenon_status create(tenon_device *device, tenon_stream **stream, tenon_error *error) {
    return cpu.stream_acquire(device, 0, stream, error);
}

static void destroy(tenon_device *device, tenon_stream *stream) {
    // The CPU plugin would wait when it closes, which would hide a pool that had not.
    uint32_t done = 0;
    if (cpu.stream_query(device, stream, &done, NULL) != TENON_OK || !done)
        abort();
    cpu.stream_release(device, stream, NULL);
}

static tenon_status open_device(tenon_instance *instance, uint32_t index,
                                const tenon_device_options *given, tenon_device **device,
                                tenon_error *error) {
    tenon_stream_ops ops = {create, destroy, cpu.stream_query, cpu.stream_sync};
    tenon_device_options options;
    TENON_TRY(tenon_read_device_options(&options, given, error));
    uint32_t limit = options.stream_limit;
    options.stream_limit = limit ? UINT32_MAX : 0;
    TENON_TRY(cpu.device_open(instance, index, &options, device, error));
    return tenon_stream_pool_init(hand_over(NULL, *device), *device, &ops, limit, 2, error);
}

static tenon_status close_device(tenon_device *device, tenon_error *error) {
    tenon_stream_pool_destroy(pool_of(device), NULL);
    // So that a leak checker does not take what the pool has lost for still in use.
    memset(pool_of(device), 0, sizeof(tenon_stream_pool));
    hand_over(device, NULL);
    return cpu.device_close(device, error);
}

static tenon_status acquire(tenon_device *device, uint32_t flags, tenon_stream **stream,
                            tenon_error *error) {
    return tenon_stream_pool_acquire(pool_of(device), flags, stream, error);
}

static tenon_status release(tenon_device *device, tenon_stream *stream, tenon_error *error) {
    (void)error;
    return tenon_stream_pool_release(pool_of(device), stream);
}

static tenon_status stats(tenon_device *device, tenon_pool_stats *out, tenon_error *error) {
    return tenon_stream_pool_stats(pool_of(device), out, error);
}

static tenon_status fill(tenon_device *device, tenon_stream *stream, uint64_t to, uint8_t value,
                         uint64_t length, tenon_error *error) {
    tenon_stream *queue;
    TENON_TRY(tenon_stream_pool_begin(pool_of(device), stream, &queue, error));
    tenon_status queued = cpu.fill(device, queue, to, value, length, error);
    return tenon_stream_pool_end(pool_of(device), stream, queue, queued, error);
}

tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
    tenon_register_fn register_cpu = dlsym(dlopen(CPU_PLUGIN, RTLD_NOW), TENON_ENTRY_POINT);
    TENON_TRY(register_cpu(host, &cpu));
    tenon_plugin table = cpu;
    table.device_open = open_device;
    table.device_close = close_device;
    table.stream_acquire = acquire;
    table.stream_release = release;
    table.pool_stats = stats;
    table.fill = fill;
    return tenon_answer(&tenon_manifest, &table, host, plugin);
}
