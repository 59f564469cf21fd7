// Calls while every allocation fails. This program has a `malloc` of its own, so valgrind cannot run
// it and it is not among the cases of `host`.

#include <stdlib.h>
#include <sys/resource.h>
#include <tenon/runtime.h>
#include <unistd.h>

#include "mock.h"

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    *__libc_memalign(size_t, size_t);

// How many more allocations succeed. Negative for all.
static long allowed = -1;
static int refusals;

static int refuses(void) {
    if (allowed > 0)
        allowed--;
    else if (allowed == 0)
        return refusals++, 1;
    return 0;
}

void *malloc(size_t size) { return refuses() ? NULL : __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return refuses() ? NULL : __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return refuses() ? NULL : __libc_realloc(old, size); }

int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = refuses() ? NULL : __libc_memalign(alignment, size);
    return *block ? 0 : 12;
}

// What the plugin has made and not yet been told to end.
static int instances, devices, objects;

tenon_status mock_hook(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)plugin, (void)out, (void)error;
    instances += !strcmp(slot, "init") - !strcmp(slot, "shutdown");
    devices += !strcmp(slot, "device_open") - !strcmp(slot, "device_close");
    objects += !strcmp(slot, "memory_alloc") - !strcmp(slot, "memory_free");
    objects += !strcmp(slot, "module_load") - !strcmp(slot, "module_unload");
    objects += !strcmp(slot, "kernel_open") - !strcmp(slot, "kernel_close");
    objects += !strcmp(slot, "stream_acquire") - !strcmp(slot, "stream_release");
    objects += !strcmp(slot, "event_create") - !strcmp(slot, "event_destroy");
    return TENON_OK;
}

void *mock_allocate(uint64_t length) {
    static _Alignas(16) char arena[1 << 20];
    static uint64_t used;
    return arena + (used += length / 16 * 16 + 32);
}

static char message[512];
static tenon_error error = {sizeof error, sizeof message, message, 0};

static int check(int line, tenon_status status, tenon_status allowed_failure) {
    if (status != TENON_OK && status != allowed_failure)
        fprintf(stderr, "line %d: %s: %s\n", line, tenon_status_name(status), message), _exit(1);
    return status == TENON_OK;
}
#define MAKES(function, ...) check(__LINE__, function(__VA_ARGS__, &error), TENON_OUT_OF_MEMORY)
#define ENDS(function, ...) check(__LINE__, function(__VA_ARGS__, &error), TENON_OK)

static char kernel;
static uint32_t global;

static void use_a_program(tenon_device *device, tenon_stream *stream) {
    static const char text[] = "mock1";
    const tenon_image image = {text, text + 5};
    const tenon_entry entries[] = {TENON_BARE_KERNEL_ENTRY(kernel), TENON_GLOBAL_ENTRY(global)};
    const tenon_program_desc desc = {sizeof desc, 0, &image, entries, 1, 2, sizeof image,
                                     sizeof *entries, sizeof(tenon_param), 0};
    const tenon_launch_desc launch = tenon_launch_covering(1, 1, NULL, 0);
    tenon_program *program;
    uint64_t address;
    if (MAKES(tenon_program_register, &desc, &program)) {
        MAKES(tenon_entry_launch, device, stream, &kernel, &launch);
        MAKES(tenon_entry_global, device, &global, &address);
        ENDS(tenon_program_unregister, program);
    }
}

static void use_a_device(tenon_device *device) {
    static char page[64];
    tenon_stream *stream = NULL;
    tenon_event *event = NULL;
    uint64_t address = 0;
    MAKES(tenon_memory_alloc, device, TENON_MEMORY_DEVICE, 64, 0, &address);
    MAKES(tenon_stream_acquire, device, 0, &stream);
    MAKES(tenon_event_create, device, 0, &event);
    if (MAKES(tenon_host_register, device, page, sizeof page, 0))
        ENDS(tenon_host_unregister, device, page);
    use_a_program(device, stream);
    if (event)
        ENDS(tenon_event_destroy, event);
    if (stream)
        ENDS(tenon_stream_release, stream);
    ENDS(tenon_memory_free, device, address);
}

// Freed memory that stays in the heap, for the runtime to use when no more can be mapped.
static void *volatile keep;

// Runs out of memory at each allocation in turn, until a run needs no more than it is allowed.
int main(void) {
    tenon_device *device;
    uint32_t count;
    // The dynamic loader's own allocations are not under test.
    ENDS(tenon_init, 1, 0), ENDS(tenon_devices, "alpha", &device, 1, &count);
    check(__LINE__, tenon_shutdown(&error), TENON_OK);
    long limit = 0;
    for (refusals = 1; refusals; limit++) {
        allowed = -1, refusals = 0;
        ENDS(tenon_init, 1, 0), ENDS(tenon_devices, "alpha", &device, 1, &count);
        allowed = limit;
        use_a_device(device);
        check(__LINE__, tenon_shutdown(&error), TENON_OK);
        if (instances || devices || objects)
            fprintf(stderr, "left after %ld: %d %d %d\n", limit, instances, devices, objects), _exit(1);
    }
    allowed = 0;
    if (MAKES(tenon_init, 1, 0))
        return 1;
    allowed = -1;

    // With no address space to map a plugin in, the failure is named and is not remembered.
    struct rlimit usual;
    ENDS(tenon_init, 1, 0), getrlimit(RLIMIT_AS, &usual);
    free(keep = malloc(120 << 10));
    setrlimit(RLIMIT_AS, &(struct rlimit){0, usual.rlim_max});
    if (MAKES(tenon_devices, "beta", &device, 1, &count))
        return 1;
    setrlimit(RLIMIT_AS, &usual);
    ENDS(tenon_devices, "beta", &device, 1, &count);
    printf("%ld\n", limit);
    return 0;
}
