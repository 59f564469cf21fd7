/* Target regions. One binary runs on Tenon's libomptarget and on LLVM's. */

#include "measure.h"
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <sys/resource.h>

enum { N = 16, OTHER_MAPPINGS = 10000, MANY_MAPPINGS = 1000000 };

/* Over the do-nothing driver no kernel runs, so there is no result to check. */
#ifdef NOTHING_RUNS
#define RESULT(condition) (void)(condition)
#else
#define RESULT(condition) REQUIRE(condition)
#endif

/* The time for a region over three 64-byte arrays, which are mapped beforehand if `present`. */
static double three_arrays(int present) {
    _Alignas(128) float a[N] = {0}, b[N] = {1}, c[N] = {2};
    double ns;
#pragma omp target enter data map(to : a, b, c) if (present)
    TIME(ns, _Pragma("omp target map(tofrom : a, b, c)") a[0] = b[0] + c[0]);
    RESULT(a[0] == (present ? 0 : 3));
#pragma omp target exit data map(from : a, b, c) if (present)
    RESULT(a[0] == 3);
    return ns;
}

/* The driver calls of one kind that a steady region over three copied arrays makes. */
static long calls_in_a_region(int kind) {
    const volatile long *calls = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "driver_calls");
    REQUIRE(calls);
    float a[N] = {0}, b[N] = {1}, c[N] = {2};
    long before = 0;
    for (int round = 0; round < 3; round++) {
        before = calls[kind];
#pragma omp target map(tofrom : a, b, c)
        a[0] = b[0] + c[0];
    }
    return calls[kind] - before;
}

static double peak_bytes(void) {
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0);
    return (double)usage.ru_maxrss * 1024;
}

/* How much the process grows for a million 64-byte mappings, their device storage included. */
static double bytes_for_many_mappings(void) {
    char *host = malloc((size_t)MANY_MAPPINGS * 64);
    double before = peak_bytes();
    for (char *item = host; item < host + (size_t)MANY_MAPPINGS * 64; item += 64) {
#pragma omp target enter data map(alloc : item[0 : 64])
    }
    REQUIRE(omp_target_is_present(host, 0));
    return peak_bytes() - before;
}

struct worker {
    pthread_t thread;
    int present;
    double ns;
};

static void *work(void *argument) {
    struct worker *worker = argument;
    worker->ns = three_arrays(worker->present);
    return NULL;
}

/* The regions that `count` threads finish in a nanosecond. */
static double rate(int count, int present) {
    struct worker workers[2] = {{.present = present}, {.present = present}};
    double total = 0;
    for (int i = 0; i < count; i++)
        REQUIRE(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    for (int i = 0; i < count; i++) {
        REQUIRE(pthread_join(workers[i].thread, NULL) == 0);
        total += 1 / workers[i].ns;
    }
    return total;
}

int main(int argc, char **argv) {
    int on_host = 1;
#pragma omp target map(from : on_host)
    on_host = omp_is_initial_device();
    RESULT(!on_host);
    REQUIRE(omp_get_num_devices() > 0);

    if (IS("empty")) {
        double ns;
        TIME(ns, _Pragma("omp target"){});
        return report(ns);
    }
    if (IS("work-calls")) return report((double)calls_in_a_region(0));
    if (IS("context-calls")) return report((double)calls_in_a_region(1));
    if (IS("local-calls")) return report((double)calls_in_a_region(2));
    if (IS("million")) return report(bytes_for_many_mappings());
    if (IS("crowded")) {
        for (int i = 0; i < OTHER_MAPPINGS; i++) {
            float *other = calloc(N, sizeof *other);
#pragma omp target enter data map(to : other[0 : N])
            REQUIRE(other);
        }
    }
    if (IS("threads-present") || IS("threads-copied")) {
        int present = IS("threads-present");
        return report(rate(2, present) / rate(1, present));
    }
    REQUIRE(IS("present") || IS("crowded") || IS("copied"));
    return report(three_arrays(!IS("copied")));
}
