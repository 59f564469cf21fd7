/* A program without OpenMP that opens libraries which offload: CASE LIBRARY... */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/runtime.h>

static void check(int condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "%s\n", what);
    _Exit(99);
}

static void *open_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    check(library != NULL, dlerror());
    return library;
}

static void *find(void *library, const char *name) {
    void *symbol = dlsym(library, name);
    check(symbol != NULL, name);
    return symbol;
}

static int add(void *library, int *total) { return ((int (*)(int *))find(library, "add"))(total); }

static pthread_barrier_t start;

static void *open_use_and_close(void *path) {
    pthread_barrier_wait(&start);
    for (int round = 0; round < 3; round++) {
        int total = 0;
        void *library = open_library(path);
        check(add(library, &total) == 2, "the device's variables did not start afresh");
        check(add(library, &total) == 3 && total == 2, "the device's variables were lost");
        dlclose(library);
    }
    return NULL;
}

static void race(int count, char **paths) {
    pthread_t threads[8];
    pthread_barrier_init(&start, NULL, count);
    for (int i = 0; i < count; i++) pthread_create(threads + i, NULL, open_use_and_close, paths[i]);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

/* Maps `*total` through the runtime that a library uses, and gives where it is. */
static void *enter(void *library, int *total) {
    void *bases[] = {total};
    long sizes[] = {sizeof *total}, types[] = {1};
    ((void (*)(void *, long, int, void **, void **, long *, long *, void *, void *))find(
        library, "__tgt_target_data_begin_mapper"))(0, 0, 1, bases, bases, sizes, types, 0, 0);
    return ((void *(*)(void *, int))find(library, "omp_get_mapped_ptr"))(total, 0);
}

static void share(int count, char **paths) {
    int total = 0;
    int *on_device = enter(open_library(paths[0]), &total);
    for (int i = 0; i < count; i++) add(open_library(paths[i]), &total);
    check(total == 0 && *on_device == count, "the libraries have different data environments");
}

static void init(char *path) {
    int total = 0;
    void *library = open_library(path), *runtime = open_library("libomptarget.so.22.1");
    int (*is_present)(void *, int) = (int (*)(void *, int))find(runtime, "omp_target_is_present");
    ((void (*)(void))find(runtime, "__tgt_rtl_init"))();
    enter(library, &total);
    dlclose(library);
    check(is_present(&total, 0), "an init did not keep the data environment");
    ((void (*)(void))find(runtime, "__tgt_rtl_deinit"))();
    check(!is_present(&total, 0), "the last deinit kept the data environment");
    check(add(open_library(path), &total) == 2 && total == 1, "no offloading after the deinit");
}

static void print_launch(void *context, const tenon_activity *activity) {
    (void)context;
    if (activity->kind == TENON_ACTIVITY_LAUNCH && activity->phase == TENON_PHASE_BEGIN)
        printf("%s launches %s\n", activity->plugin, activity->name);
}

static void subscribe(char *path) {
    int total = 0;
    tenon_subscriber *subscriber;
    void *library = open_library(path);
    check(tenon_subscribe(print_launch, NULL, &subscriber, NULL) == TENON_OK, "cannot subscribe");
    add(library, &total);
}

int main(int argc, char **argv) {
    check(argc > 2 && argc <= 10, "usage: opener CASE LIBRARY...");
    if (!strcmp(argv[1], "race")) race(argc - 2, argv + 2);
    else if (!strcmp(argv[1], "share")) share(argc - 2, argv + 2);
    else if (!strcmp(argv[1], "init")) init(argv[2]);
    else if (!strcmp(argv[1], "subscribe")) subscribe(argv[2]);
    else check(0, "no such case");
}
