/* An exit handler that is older than the first construct, and so runs after the driver's. */
#include "check.h"

static int a[4], *allocated;

static int runs_with(int *pointer) {
    int ran = 0;
#pragma omp target is_device_ptr(pointer) map(ran)
    ran = pointer[0] = 1;
    return ran;
}

static void late(void) {
    int with_allocated = runs_with(allocated + 1), with_mapped;
#pragma omp target data map(a) use_device_addr(a)
    with_mapped = runs_with(a);
#pragma omp target map(a)
    a[0] = 1;
    printf("ran %d, %d and %d\n", with_allocated, with_mapped, a[0]);
}

int main(void) {
    atexit(late);
    allocated = omp_target_alloc(8, 0);
#pragma omp target enter data map(to : a)
}
