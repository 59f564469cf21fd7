/* lifecycle CASE PLATFORM */

#include "check.h"
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static char *wanted;

static int has_name(struct dl_phdr_info *library, size_t size, void *name) {
    (void)size;
    const char *file = strrchr(library->dlpi_name, '/');
    return file && strstr(file, name);
}

/* Ends a line with the drivers and driverless plugins that have been loaded. */
static void print_loaded(void) {
    char *names[] = {"amdhip64", "libcuda", "frozen", "tenon_cpu"};
    for (int i = 0; i < 4; i++)
        if (dl_iterate_phdr(has_name, names[i]))
            printf(" %s", names[i]);
    printf("\n");
}

static bool print_device(ol_device_handle_t it, void *stop_at) {
    char name[64];
    ol_platform_backend_t backend;
    OK(olGetPlatformInfo(platform_of(it, name), OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend));
    printf("%s %d:", name, backend);
    print_loaded();
    return !IS(name, stop_at);
}

static void walk(void) {
    OK(olInit());
    printf("init:");
    print_loaded();
    OK(olIterateDevices(print_device, wanted));
    printf("end:");
    print_loaded();
    OK(olShutDown());
}

static void counted(void) {
    FAILS(UNINITIALIZED, "olInit", olIterateDevices(consider, wanted));
    FAILS(UNINITIALIZED, "olInit", olShutDown());
    start(wanted);
    void *memory = allocate(device, OL_ALLOC_TYPE_DEVICE, 8);
    OK(olInitWithCodeLoc(NULL));
    OK(olShutDown());
    OK(olMemFree(memory));
    OK(olShutDownWithCodeLoc(NULL));
    FAILS(UNINITIALIZED, "olInit", olShutDown());
}

static bool use(ol_device_handle_t it, void *data) {
    (void)data;
    ol_queue_handle_t queue = new_queue(it);
    char *memory = allocate(it, OL_ALLOC_TYPE_HOST, 8);
    OK(olMemFill(queue, memory, 2, "a", 8));
    OK(olSyncQueue(queue));
    CHECK(IS(memory + 6, "a"));
    OK(olDestroyQueue(queue));
    OK(olMemFree(memory));
    return true;
}

static void *start_use_and_stop(void *data) {
    for (int i = 0; i < 50; i++) {
        OK(olInit());
        OK(olIterateDevices(use, NULL));
        OK(olShutDown());
    }
    return data;
}

static void racing(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, start_use_and_stop, NULL) == 0);
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    FAILS(UNINITIALIZED, "olInit", olShutDown());
}

static void *take_locks(void *data) {
    for (;;)
        OK(olDestroyQueue(new_queue(device)));
    return data;
}

static void in_forks(void) {
    pthread_t thread;
    start(wanted);
    new_queue(device);
    CHECK(pthread_create(&thread, NULL, take_locks, NULL) == 0);
    for (int i = 0; i < 30; i++) {
        int status;
        if (fork() == 0) {
            alarm(60);
            ol_device_handle_t old = device;
            OK(olShutDown());
            start(wanted);
            CHECK(device != old && use(device, NULL));
            OK(olShutDown());
            exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
}

static ol_queue_handle_t held_queue;
static void *held_memory;

/* Registered first, so it runs after the handlers of the runtime and the driver. */
static void shut_down_late(void) {
    OK(olDestroyQueue(held_queue));
    OK(olMemFree(held_memory));
    OK(olShutDown());
    puts("shut down");
}

static void exit_while_holding(void) {
    static char bytes[8];
    ol_event_handle_t event;
    void *pinned;
    CHECK(atexit(shut_down_late) == 0);
    start(wanted);
    held_queue = new_queue(device);
    held_memory = allocate(device, OL_ALLOC_TYPE_DEVICE, 8);
    OK(olMemFill(held_queue, held_memory, 1, "", 8));
    OK(olSyncQueue(held_queue));
    OK(olMemRegister(device, bytes, sizeof bytes, 0, &pinned));
    OK(olMemFill(new_queue(device), allocate(device, OL_ALLOC_TYPE_DEVICE, 8), 1, "", 8));
    OK(olCreateEvent(held_queue, &event));
}

static void without_the_cpu_plugin(void) {
    char text[4], again[4];
    void *memory;
    start(wanted);
    FAILS(UNSUPPORTED, "CPU plugin", olMemAlloc(host, OL_ALLOC_TYPE_DEVICE, 4, &memory));
    memory = allocate(device, OL_ALLOC_TYPE_DEVICE, 4);
    OK(olMemcpy(NULL, memory, device, "abc", host, 4));
    OK(olMemcpy(NULL, text, host, memory, device, 4));
    ol_queue_handle_t queue = new_queue(host);
    OK(olMemcpy(queue, again, host, text, host, 4));
    OK(olSyncQueue(queue));
    CHECK(IS(again, "abc"));
    OK(olShutDown());
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"walk", walk},     {"counted", counted},         {"racing", racing},
                 {"fork", in_forks}, {"exit", exit_while_holding}, {"no-cpu", without_the_cpu_plugin}};
    CHECK(argc == 3);
    wanted = argv[2];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (IS(argv[1], cases[i].name))
            return cases[i].run(), 0;
    return 2;
}
