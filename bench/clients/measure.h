/* What every client shares: it measures the case named by its first argument, and prints one
 * number. */

#ifndef MEASURE_H
#define MEASURE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A figure is the mean over at least this long. */
#define RUN_NS 1.5e8

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static inline double clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline double now_ns(void) { return clock_ns(CLOCK_MONOTONIC); }

/* Sets `ns` to the time for one run of the statements, after one run to warm up. */
#define TIME(ns, ...)                                                                              \
    do {                                                                                           \
        double start_ = 0, taken_ = 0, runs_ = 0;                                                  \
        for (long batch_ = 1; taken_ < RUN_NS; batch_ += taken_ < RUN_NS / 100 ? batch_ : 0) {     \
            for (long run_ = 0; run_ < batch_; run_++) {                                           \
                __VA_ARGS__;                                                                       \
            }                                                                                      \
            if (start_ == 0) {                                                                     \
                start_ = now_ns();                                                                 \
            } else {                                                                               \
                runs_ += (double)batch_;                                                           \
                taken_ = now_ns() - start_;                                                        \
            }                                                                                      \
        }                                                                                          \
        (ns) = taken_ / runs_;                                                                     \
    } while (0)

static inline int report(double figure) { return printf("%f\n", figure) < 0; }

/* The processor time that the whole process uses while this thread sleeps for 200 ms. */
static inline double idle_ns(void) {
    double before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    nanosleep(&(struct timespec){0, 200000000}, NULL);
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before;
}

static inline void *read_file(const char *path, size_t *length) {
    FILE *file = fopen(path, "rb");
    REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
    *length = (size_t)ftell(file);
    void *bytes = calloc(*length + 1, 1);
    rewind(file);
    REQUIRE(bytes && fread(bytes, 1, *length, file) == *length);
    fclose(file);
    return bytes;
}

#define IS(name) (argc > 1 && strcmp(argv[1], name) == 0)

#define SAXPY_COUNT (64 << 20)
#define COPY_SIZE (64 << 20)

#endif
