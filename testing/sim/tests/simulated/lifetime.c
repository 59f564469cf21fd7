/* lifetime PLUGIN SONAME IMAGE CASE: exits or forks with objects open on a simulated driver, and
 * last of all prints the driver's counts. IMAGE is the kit's main image. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tenon/runtime.h>
#include <unistd.h>

#define REQUIRE(condition, why)                                                                    \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, why), _exit(1)))
#define GIVES(status, function, ...)                                                               \
    do {                                                                                           \
        TENON_DECLARE_ERROR(error);                                                                \
        REQUIRE(function(__VA_ARGS__, &error) == TENON_##status, error.message);                   \
    } while (0)
#define OK(...) GIVES(OK, __VA_ARGS__)

static char **arguments;
static tenon_device *device;
static tenon_module *module;
static tenon_kernel *kernel;
static tenon_stream *stream;
static tenon_event *event;
static uint64_t word;

static int is_case(const char *name) { return !strcmp(arguments[4], name); }

static tenon_status store(uint16_t value, tenon_error *error) {
    struct {
        uint64_t out;
        uint16_t value;
    } args = {word, value};
    tenon_launch_desc desc = tenon_launch_covering(1, 1, &args, sizeof args);
    return tenon_launch(kernel, stream, &desc, error);
}

static void expect_stored(uint32_t expected) {
    uint32_t value;
    OK(tenon_stream_sync, stream);
    OK(tenon_copy_to_host, device, NULL, &value, word, 4);
    REQUIRE(value == expected, "a launch was lost");
}

/* Leaves one object of each kind open, and a launch queued. */
static void start_work(void) {
    static const tenon_param params[] = {{TENON_PARAM_POINTER, 0, 8}, {TENON_PARAM_VALUE, 8, 2}};
    static char image[1 << 20];
    tenon_kernel_desc desc = {sizeof desc, 0, "kit_store", params, 2, sizeof *params, 16, 0};
    FILE *file = fopen(arguments[3], "rb");
    REQUIRE(file, arguments[3]);
    size_t length = fread(image, 1, sizeof image, file);
    fclose(file);

    uint32_t count;
    OK(tenon_init, TENON_ABI_MAJOR, TENON_TARGET_MINOR);
    OK(tenon_devices, arguments[1], &device, 1, &count);
    OK(tenon_module_load, device, image, length, 0, &module);
    OK(tenon_kernel_open, module, &desc, &kernel);
    OK(tenon_memory_alloc, device, TENON_MEMORY_DEVICE, 4, 0, &word);
    OK(tenon_stream_acquire, device, 0, &stream);
    OK(tenon_event_create, device, 0, &event);
    OK(store, 7);
    OK(tenon_event_record, event, stream);
}

static void release_all(void) {
    OK(tenon_event_destroy, event);
    OK(tenon_stream_release, stream);
    OK(tenon_memory_free, device, word);
    OK(tenon_kernel_close, kernel);
    OK(tenon_module_unload, module);
    TENON_DECLARE_ERROR(error);
    REQUIRE(tenon_shutdown(&error) == TENON_OK, error.message);
}

/* Registered before the driver starts, so it runs after the driver's own handler. */
static void clean_up_late(void) {
    GIVES(UNINITIALIZED, store, 8);
    GIVES(UNINITIALIZED, tenon_stream_sync, stream);
    release_all();
}

static void use_what_was_inherited(void) {
    tenon_device_info info = {.size = sizeof info};
    uint32_t count;
    GIVES(FORKED, tenon_device_describe, device, &info);
    GIVES(FORKED, store, 8);
    GIVES(FORKED, tenon_event_sync, event);
    release_all();
    OK(tenon_init, TENON_ABI_MAJOR, TENON_TARGET_MINOR);
    GIVES(FORKED, tenon_devices, arguments[1], NULL, 0, &count);
}

static void do_nothing(void) {}

static void work_to_the_end(void) {
    start_work();
    expect_stored(7);
}

/* The child ends through `exit`, and so runs the handlers that it inherited. */
static void in_child(void (*body)(void)) {
    int status;
    pid_t child = fork();
    REQUIRE(child >= 0, "cannot fork");
    if (child == 0) {
        REQUIRE(freopen("/dev/null", "w", stdout), "cannot silence the child");
        body();
        exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0, "the child failed");
}

static void print_counts(void) {
    static char text[16 << 10];
    void *driver = dlopen(arguments[2], RTLD_NOW | RTLD_NOLOAD);
    if (!driver) return;
    int (*control)(const char *, char *, size_t) = (int (*)(const char *, char *, size_t))dlsym(
        driver, strcmp(arguments[1], "cuda") ? "hipSimulatorControl" : "cuSimulatorControl");
    REQUIRE(control && control("", text, sizeof text) == 0, "no simulator");
    fputs(text, stdout);
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor)) static void before_main(int argc, char **argv) {
    REQUIRE(argc == 5, "usage");
    arguments = argv;
    atexit(print_counts);
    if (is_case("start-before-main")) start_work();
}

int main(void) {
    if (is_case("exit")) {
        start_work();
    } else if (is_case("clean-up-late")) {
        atexit(clean_up_late);
        start_work();
    } else if (is_case("fork-after-start")) {
        start_work();
        in_child(use_what_was_inherited);
        in_child(do_nothing);
        expect_stored(7);
    } else if (is_case("fork-before-start")) {
        OK(tenon_init, TENON_ABI_MAJOR, TENON_TARGET_MINOR);
        in_child(work_to_the_end);
        work_to_the_end();
    } else {
        REQUIRE(is_case("start-before-main"), "no such case");
    }
}
