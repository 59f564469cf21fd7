/* A library that offloads, from its constructor too. */
#include "check.h"

__attribute__((visibility("protected"))) int calls;
#pragma omp declare target to(calls)

/* Adds to `*total` on the device, and gives how often this load of the library has done so. */
static int add_on_device(int *total) {
    int count = 0;
    TARGET(map(total[0 : 1]) map(from : count)) {
        total[0] += 1;
        count = ++calls;
    } END
    return count;
}

int add(int *total) { return add_on_device(total); }

__attribute__((constructor)) static void offload_while_loading(void) {
    int total = 0;
    CHECK(add_on_device(&total) == 1 && total == 1);
}
