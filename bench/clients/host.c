/* The same work as on the CPU plugin, with no runtime between. */

#include "measure.h"

static float *filled(size_t size) {
    float *memory = aligned_alloc(64, size);
    REQUIRE(memory);
    return memset(memory, 0x3c, size);
}

/* Not inlined, so that the compiler keeps every run. */
__attribute__((noinline)) static void saxpy(const float *x, float *y, long n, float a) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) y[i] += a * x[i];
}

int main(int argc, char **argv) {
    double ns;
    if (IS("saxpy")) {
        float *x = filled(SAXPY_COUNT * sizeof *x), *y = filled(SAXPY_COUNT * sizeof *y);
        TIME(ns, saxpy(x, y, SAXPY_COUNT, 2));
        REQUIRE(y[SAXPY_COUNT - 1] > x[0]);
    } else {
        REQUIRE(IS("copy"));
        void *(*volatile copy)(void *, const void *, size_t) = memcpy;
        float *from = filled(COPY_SIZE), *to = filled(COPY_SIZE);
        TIME(ns, copy(to, from, COPY_SIZE));
    }
    return report(ns);
}
