// A plugin with a driver beneath it, or so it says. Each call does the least that it can, and then
// asks the program's `mock_hook`, which may count it, hold it up, change its answer or fail it.
//
// Its images are "mock" and a digit, which is their rank; or another letter, for another
// architecture. Its device addresses are not the host's: they have their top bit set.
//
// Only gamma claims ABI 1.1.

#include <stdlib.h>
#include <tenon/plugin.h>

#include "mock.h"

#ifdef FUTURE
TENON_MANIFEST(NAME, "1.0.0", 9.0, 9.0, TENON_FORMATS("mock"));
__attribute__((constructor)) static void never_runs(void) { abort(); }
#elif defined GAMMA
TENON_MANIFEST(NAME, "1.0.0", 1.1, 1.0, TENON_FORMATS("mock"));
#else
TENON_MANIFEST(NAME, "1.0.0", 1.0, 1.0, TENON_FORMATS("mock"));
#endif

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define HOOK(out) mock_hook(NAME, __func__, out, e)
#define HOST(address) ((void *)(uintptr_t)((address) & ~MOCK_DEVICE_BIT))

typedef tenon_device D;
typedef tenon_stream S;
typedef tenon_error E;

// Any handle that needs no state.
static char token;
#define TOKEN ((void *)&token)

static tenon_services services;

struct tenon_module {
    uint32_t counter;
};

static tenon_status init(const tenon_services *s, uint32_t flags, tenon_instance **out, E *e) {
    s->log(s->context, TENON_LOG_INFO, "hello from the plugin");
    services = *s;
    *out = TOKEN;
    return HOOK(out);
}

static tenon_status shutdown(tenon_instance *i, E *e) { return HOOK(NULL); }

static tenon_status device_handles(D *d, uint64_t *device, uint64_t *context, E *e) {
    *device = 11, *context = 22;
    return HOOK(NULL);
}

static tenon_status stream_handle(D *d, S *s, uint64_t *stream, E *e) {
    *stream = 33;
    return HOOK(NULL);
}

static const void *get_extension(tenon_instance *i, const char *name) {
    static tenon_native_handles table;
    if (strcmp(name, MOCK_SERVICES) == 0)
        return &services;
    if (strcmp(name, TENON_NATIVE_HANDLES) != 0) {
        // The program may supply a table.
        mock_extension asked = {name, NULL};
        mock_hook(NAME, "other_extension", &asked, NULL);
        return asked.table;
    }
    table = (tenon_native_handles){sizeof table, TENON_NATIVE_CUDA, device_handles, stream_handle};
    mock_hook(NAME, __func__, &table, NULL);
    return &table;
}

static tenon_status platform_info(tenon_instance *i, tenon_platform_info *info, E *e) {
    strcpy(info->driver, "mock 1");
    return HOOK(info);
}

static tenon_status device_count(tenon_instance *i, uint32_t *count, E *e) {
    *count = 2;
    return HOOK(count);
}

static tenon_status device_info(tenon_instance *i, uint32_t index, tenon_device_info *info, E *e) {
    info->alignment = 16;
    info->max_args_size = 256;
    strcpy(info->name, "a \"mock\" device");
    return HOOK(info);
}

static tenon_status image_check(tenon_instance *i, uint32_t index, const void *image,
                                uint64_t length, uint32_t *rank, E *e) {
    if (length != 5 || memcmp(image, "mock", 4) != 0)
        return tenon_fail(e, TENON_INVALID_IMAGE, "no mock image");
    *rank = (uint32_t)(((const char *)image)[4] - '0');
    return *rank > 9 ? tenon_fail(e, TENON_WRONG_ARCHITECTURE, "not ours") : HOOK(rank);
}

static tenon_status device_open(tenon_instance *i, uint32_t index, const tenon_device_options *o,
                                D **out, E *e) {
    *out = TOKEN;
    return HOOK(out);
}

static tenon_status device_close(D *d, E *e) { return HOOK(NULL); }

static tenon_status memory_alloc(D *d, uint32_t kind, uint64_t length, uint32_t flags,
                                 uint64_t *out, E *e) {
    // From the program's arena, so that closing a device has nothing to free.
    *out = (uintptr_t)mock_allocate(length) | (kind == TENON_MEMORY_DEVICE ? MOCK_DEVICE_BIT : 0);
    return HOOK(out);
}

static tenon_status memory_free(D *d, uint32_t kind, uint64_t at, E *e) { return HOOK(NULL); }

static tenon_status copy_to_device(D *d, S *s, uint64_t to, const void *from, uint64_t n, E *e) {
    if (n)
        memcpy(HOST(to), from, n);
    return HOOK(NULL);
}

static tenon_status copy_to_host(D *d, S *s, void *to, uint64_t from, uint64_t n, E *e) {
    if (n)
        memcpy(to, HOST(from), n);
    return HOOK(NULL);
}

static tenon_status copy_on_device(D *d, S *s, uint64_t to, uint64_t from, uint64_t n, E *e) {
    return HOOK(NULL);
}

static tenon_status fill(D *d, S *s, uint64_t to, uint8_t value, uint64_t n, E *e) {
    return HOOK(NULL);
}

static tenon_status module_load(D *d, const void *image, uint64_t length, uint32_t flags,
                                tenon_module **out, E *e) {
    *out = mock_allocate(sizeof **out);
    return HOOK(out);
}

static tenon_status module_unload(D *d, tenon_module *m, E *e) { return HOOK(NULL); }

static tenon_status global_find(D *d, tenon_module *m, const char *name, uint64_t *address,
                                uint64_t *length, E *e) {
    *address = (uintptr_t)&m->counter | MOCK_DEVICE_BIT, *length = sizeof m->counter;
    return HOOK(address);
}

static tenon_status kernel_open(D *d, tenon_module *m, const tenon_kernel_desc *desc,
                                tenon_kernel **out, E *e) {
    *out = TOKEN;
    return HOOK(out);
}

static tenon_status kernel_close(D *d, tenon_kernel *k, E *e) { return HOOK(NULL); }

static tenon_status launch(D *d, S *s, tenon_kernel *k, const tenon_launch_desc *desc, E *e) {
    return HOOK(NULL);
}

static tenon_status stream_acquire(D *d, uint32_t flags, S **out, E *e) {
    *out = TOKEN;
    return HOOK(out);
}

static tenon_status stream_release(D *d, S *s, E *e) { return HOOK(NULL); }
static tenon_status pool_stats(D *d, tenon_pool_stats *stats, E *e) { return HOOK(stats); }

static tenon_status stream_query(D *d, S *s, uint32_t *done, E *e) {
    *done = 1;
    return HOOK(done);
}

static tenon_status stream_sync(D *d, S *s, E *e) { return HOOK(NULL); }
static tenon_status stream_wait_event(D *d, S *s, tenon_event *v, E *e) { return HOOK(NULL); }

static tenon_status event_create(D *d, uint32_t flags, tenon_event **out, E *e) {
    *out = TOKEN;
    return HOOK(out);
}

static tenon_status event_destroy(D *d, tenon_event *v, E *e) { return HOOK(NULL); }
static tenon_status event_record(D *d, S *s, tenon_event *v, E *e) { return HOOK(NULL); }

static tenon_status event_query(D *d, tenon_event *v, uint32_t *done, E *e) {
    *done = 1;
    return HOOK(done);
}

static tenon_status event_sync(D *d, tenon_event *v, E *e) { return HOOK(NULL); }

static tenon_status event_elapsed(D *d, tenon_event *start, tenon_event *end, int64_t *out, E *e) {
    *out = -44;
    return HOOK(out);
}

static tenon_status memory_info(D *d, tenon_memory_info *info, E *e) {
    info->free_size = 55, info->total_size = 66;
    return HOOK(info);
}

static tenon_status kernel_info(D *d, tenon_kernel *k, uint32_t shared, tenon_kernel_info *info,
                                E *e) {
    info->max_block_threads = 88, info->suggested_block_threads = 77;
    info->max_shared_size = shared;
    return HOOK(info);
}

tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
    static const tenon_plugin table = {
        .init = init, shutdown, get_extension, platform_info, device_count, device_info,
        image_check, device_open, device_close, memory_alloc, memory_free, copy_to_device,
        copy_to_host, copy_on_device, fill, module_load, module_unload, global_find, kernel_open,
        kernel_close, launch, stream_acquire, stream_release, pool_stats, stream_query, stream_sync,
        stream_wait_event, event_create, event_destroy, event_record, event_query, event_sync,
        event_elapsed, memory_info, kernel_info};
    TENON_TRY(tenon_answer(&tenon_manifest, &table, host, plugin));
    return mock_hook(NAME, "register", plugin, NULL);
}
