/* The smallest program that offloads. It fails if there was no device. */

#include <omp.h>

int main(void) {
#pragma omp target
    {
    }
    return omp_get_num_devices() == 0;
}
