/* soak PLUGIN IMAGE WORK ROUNDS STEPS: does one kind of work from several threads, and prints what
 * the process holds after each round. A round has STEPS steps. IMAGE is the kit's main image. */

#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/runtime.h>
#include <unistd.h>

enum { THREADS = 4, LAUNCHES_PER_LEASE = 50 };

#define REQUIRE(condition, why)                                                                    \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, why), _exit(1)))
#define OK(function, ...)                                                                          \
    do {                                                                                           \
        TENON_DECLARE_ERROR(error);                                                                \
        REQUIRE(function(__VA_ARGS__, &error) == TENON_OK, error.message);                         \
    } while (0)

static const char *plugin;
static char image[1 << 20];
static size_t image_length;
static unsigned steps;
static pthread_barrier_t barrier;

/* A word on the device, and a kernel that adds 1 to it. */
typedef struct {
    tenon_device *device;
    tenon_module *module;
    tenon_kernel *kernel;
    uint64_t word;
} counter;

typedef struct {
    uint64_t to, from;
    uint32_t factor, term;
    uint64_t count;
} mix_args;

static void init(void) { OK(tenon_init, TENON_ABI_MAJOR, TENON_TARGET_MINOR); }

static counter open_counter(void) {
    static const tenon_param params[] = {{TENON_PARAM_POINTER, offsetof(mix_args, to), 8},
                                         {TENON_PARAM_POINTER, offsetof(mix_args, from), 8},
                                         {TENON_PARAM_VALUE, offsetof(mix_args, factor), 4},
                                         {TENON_PARAM_VALUE, offsetof(mix_args, term), 4},
                                         {TENON_PARAM_VALUE, offsetof(mix_args, count), 8}};
    tenon_kernel_desc desc = {sizeof desc,    0, "kit_mix", params, 5, sizeof *params,
                              sizeof(mix_args), 0};
    counter it;
    uint32_t devices;
    OK(tenon_devices, plugin, &it.device, 1, &devices);
    OK(tenon_module_load, it.device, image, image_length, 0, &it.module);
    OK(tenon_kernel_open, it.module, &desc, &it.kernel);
    OK(tenon_memory_alloc, it.device, TENON_MEMORY_DEVICE, 4, 0, &it.word);
    OK(tenon_fill, it.device, NULL, it.word, 0, 4);
    return it;
}

static void add_one(const counter *it, tenon_stream *stream) {
    mix_args args = {it->word, it->word, 1, 1, 1};
    tenon_launch_desc desc = tenon_launch_covering(1, 1, &args, sizeof args);
    OK(tenon_launch, it->kernel, stream, &desc);
}

/* Unloading the module closes the kernel. */
static void close_counter(const counter *it, uint32_t expected) {
    uint32_t value;
    OK(tenon_copy_to_host, it->device, NULL, &value, it->word, 4);
    REQUIRE(value == expected, "launches were lost or repeated");
    OK(tenon_memory_free, it->device, it->word);
    OK(tenon_module_unload, it->module);
}

/* One launch of each batch blocks, and the others go on a lease that is released busy. */
static void launches(void) {
    counter it = open_counter();
    for (unsigned batch = 0; batch < steps / THREADS / LAUNCHES_PER_LEASE; batch++) {
        tenon_stream *stream;
        tenon_event *event;
        add_one(&it, NULL);
        OK(tenon_stream_acquire, it.device, 0, &stream);
        OK(tenon_event_create, it.device, 0, &event);
        for (int launch = 1; launch < LAUNCHES_PER_LEASE; launch++) add_one(&it, stream);
        OK(tenon_event_record, event, stream);
        OK(tenon_stream_release, stream);
        OK(tenon_event_sync, event);
        OK(tenon_event_destroy, event);
    }
    close_counter(&it, steps / THREADS);
}

static void modules(void) {
    for (unsigned step = 0; step < steps / THREADS; step++) {
        counter it = open_counter();
        add_one(&it, NULL);
        close_counter(&it, 1);
    }
}

/* The threads race to start and to end each cycle, and leave all that they make to the last
 * shutdown. The barrier sees to it that there is one. */
static void cycles(void) {
    for (unsigned step = 0; step < steps; step++) {
        tenon_stream *stream;
        init();
        counter it = open_counter();
        OK(tenon_stream_acquire, it.device, 0, &stream);
        add_one(&it, stream);
        TENON_DECLARE_ERROR(error);
        REQUIRE(tenon_shutdown(&error) == TENON_OK, error.message);
        pthread_barrier_wait(&barrier);
    }
}

static void *sleep_for_good(void *unused) {
    while (pause()) continue;
    return unused;
}

/* Loses something of every kind, to show that the census notices. */
static void leaks(void) {
    pthread_t thread;
    for (unsigned step = 0; step < steps; step++) {
        char *lost = malloc(64 << 10);
        REQUIRE(lost && memset(lost, 1, 64 << 10), "out of memory");
        REQUIRE(open("/dev/null", O_RDONLY) >= 0, "no descriptor");
        REQUIRE(pthread_create(&thread, NULL, sleep_for_good, lost) == 0, "no thread");
    }
}

static long entries_in(const char *path) {
    DIR *folder = opendir(path);
    long count = 0;
    REQUIRE(folder, path);
    for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static void print_census(void) {
    struct mallinfo2 heap = mallinfo2();
    long mappings = 0, resident;
    FILE *maps = fopen("/proc/self/maps", "r"), *pages = fopen("/proc/self/statm", "r");
    REQUIRE(maps && pages && fscanf(pages, "%*d %ld", &resident) == 1, "cannot read /proc");
    for (int c; (c = getc(maps)) != EOF;) mappings += c == '\n';
    fclose(maps);
    fclose(pages);
    printf("%zu %ld %ld %ld %ld\n", heap.uordblks + heap.hblkhd, resident * getpagesize(), mappings,
           entries_in("/proc/self/fd"), entries_in("/proc/self/task"));
}

static void (*work)(void);

static void *run_work(void *unused) {
    work();
    return unused;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 6, "usage");
    plugin = argv[1];
    FILE *file = fopen(argv[2], "rb");
    REQUIRE(file && (image_length = fread(image, 1, sizeof image, file)) && feof(file), argv[2]);
    fclose(file);
    work = !strcmp(argv[3], "launches")  ? launches
           : !strcmp(argv[3], "modules") ? modules
           : !strcmp(argv[3], "cycles")  ? cycles
                                         : leaks;
    steps = (unsigned)atoi(argv[5]);
    pthread_barrier_init(&barrier, NULL, THREADS);

    /* Held throughout, or a shutdown between the rounds would free whatever had built up. */
    if (work != cycles) init();
    for (int round = 0; round < atoi(argv[4]); round++) {
        /* New threads each round, so that what is kept for each thread is counted too. */
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            REQUIRE(pthread_create(&threads[i], NULL, run_work, NULL) == 0, "no thread");
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        print_census();
    }
}
