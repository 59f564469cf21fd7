/* Needs a device that reaches the host's memory. */
#include "check.h"

#pragma omp requires unified_shared_memory

int main(void) {
    int on_device = 0, *unmapped = &on_device;
#pragma omp target
    *unmapped = ON_DEVICE;
    printf("%s, %d devices\n", on_device ? "device" : "host", omp_get_num_devices());
}
