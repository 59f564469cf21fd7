/* What the programs share. Most are run as `PROGRAM PLATFORM IMAGE`. */

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
/* It needs stdbool.h. */
#include <offload/OffloadAPI.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define OK(call) expect(__FILE__, __LINE__, call, OL_ERRC_SUCCESS, "")
#define FAILS(code, words, call) expect(__FILE__, __LINE__, call, OL_ERRC_##code, words)
#define IS(a, b) (strcmp(a, b) == 0)

static inline void fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: %s\n", file, line, what);
    _Exit(1);
}

static inline void expect(const char *file, int line, ol_result_t got, ol_errc_t code,
                          const char *words) {
    if (got ? got->Code == code && strstr(got->Details, words) : code == OL_ERRC_SUCCESS)
        return;
    fprintf(stderr, "wanted code %d and \"%s\", and got code %d\n", code, words, got ? got->Code : 0);
    fail(file, line, got ? got->Details : "success");
}

/* The first and the last device of the platform, which may be the same, and the host's. */
static ol_device_handle_t device, last_device, host;
static ol_platform_handle_t platform;

static inline ol_platform_handle_t platform_of(ol_device_handle_t it, char name[static 64]) {
    ol_platform_handle_t its;
    OK(olGetDeviceInfo(it, OL_DEVICE_INFO_PLATFORM, sizeof its, &its));
    OK(olGetPlatformInfo(its, OL_PLATFORM_INFO_NAME, 64, name));
    return its;
}

static inline bool consider(ol_device_handle_t it, void *wanted) {
    char name[64];
    ol_platform_handle_t its = platform_of(it, name);
    if (IS(name, wanted)) {
        device = device ? device : it;
        last_device = it, platform = its;
    }
    if (IS(name, "Host"))
        host = it;
    return !host;
}

static inline void start(char *platform_name) {
    device = host = NULL;
    OK(olInit());
    OK(olIterateDevices(consider, platform_name));
    CHECK(device && host);
}

static inline int finish(void) {
    OK(olShutDown());
    puts("passed");
    return 0;
}

static char image[1 << 20];
static size_t image_size;

static inline ol_program_handle_t load(const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(file);
    image_size = fread(image, 1, sizeof image, file);
    CHECK(feof(file) && fclose(file) == 0);
    ol_program_handle_t program;
    OK(olCreateProgram(device, image, image_size, &program));
    return program;
}

static inline ol_symbol_handle_t kernel_of(ol_program_handle_t program, const char *name) {
    ol_symbol_handle_t kernel;
    OK(olGetSymbol(program, name, OL_SYMBOL_KIND_KERNEL, &kernel));
    return kernel;
}

static inline void *allocate(ol_device_handle_t owner, ol_alloc_type_t type, size_t size) {
    void *memory;
    OK(olMemAlloc(owner, type, size, &memory));
    return memory;
}

static inline ol_queue_handle_t new_queue(ol_device_handle_t owner) {
    ol_queue_handle_t queue;
    OK(olCreateQueue(owner, &queue));
    return queue;
}

/* The arguments of the kernel `scale`, and a launch of it on one block of `count` threads. */
struct scale {
    uint64_t *words, factor, addend;
};

static inline ol_result_t run_scale(ol_queue_handle_t queue, ol_symbol_handle_t kernel,
                                    struct scale arguments, uint32_t count) {
    ol_kernel_launch_size_args_t shape = {1, {1, 1, 1}, {count, 1, 1}, 0};
    return olLaunchKernel(queue, device, kernel, &arguments, sizeof arguments, &shape);
}
