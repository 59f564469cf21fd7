/* What every test program uses. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Clang compiles a region twice, and this is 1 only in the device's version. */
#define ON_DEVICE (!omp_is_initial_device())

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, __func__, #condition);          \
            _Exit(99);                                                                             \
        }                                                                                          \
    } while (0)

#define PRESENT(pointer) omp_target_is_present(pointer, omp_get_default_device())

/* A region that must be offloaded: TARGET(clauses) { ... } END */
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define TARGET(...)                                                                                \
    {                                                                                              \
        int offloaded = 0;                                                                         \
        PRAGMA(omp target map(from : offloaded) __VA_ARGS__) {                                     \
            offloaded = ON_DEVICE;
#define END                                                                                        \
    }                                                                                              \
    CHECK(offloaded);                                                                              \
    }

/* A program of several cases runs the one that its argument names. */
#define CASE(name)                                                                                 \
    if (argc == 2 && !strcmp(argv[1], #name)) return name(), 0
