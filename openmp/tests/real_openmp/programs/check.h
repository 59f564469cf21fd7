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
