/* Target regions. One binary runs on Tenon's libomptarget and on LLVM's. */

#include "measure.h"
#include <omp.h>
#include <pthread.h>

enum { N = 16, OTHER_MAPPINGS = 10000 };

/* The time for a region over three 64-byte arrays, which are mapped beforehand if `present`. */
static double three_arrays(int present) {
    _Alignas(128) float a[N] = {0}, b[N] = {1}, c[N] = {2};
    double ns;
#pragma omp target enter data map(to : a, b, c) if (present)
    TIME(ns, _Pragma("omp target map(tofrom : a, b, c)") a[0] = b[0] + c[0]);
    REQUIRE(a[0] == (present ? 0 : 3));
#pragma omp target exit data map(from : a, b, c) if (present)
    REQUIRE(a[0] == 3);
    return ns;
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
    REQUIRE(!on_host);

    if (IS("empty")) {
        double ns;
        TIME(ns, _Pragma("omp target"){});
        return report(ns);
    }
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
