/* One of each construct and routine that a tool is told about. */
#include <signal.h>

#include "check.h"

int main(void) {
    int a[4] = {0}, b[8] = {0}, offloaded = 0;
#pragma omp target map(from : offloaded)
    offloaded = ON_DEVICE;
    CHECK(offloaded);

#pragma omp target enter data map(to : a)
#pragma omp target teams num_teams(1) map(tofrom : a, b)
    a[0] = b[0] = ON_DEVICE;
#pragma omp target update from(a)
#pragma omp target exit data map(delete : a)
    CHECK(a[0] && b[0]);
#pragma omp target map(tofrom : a, b)
    a[1] = b[2] = 1;

#pragma omp target data map(tofrom : b) device(1)
    {
#pragma omp target device(1) nowait
        b[1] = ON_DEVICE;
#pragma omp taskwait
    }
    CHECK(b[1]);

    int host = omp_get_initial_device();
    void *buffer = omp_target_alloc(sizeof a, 0);
    CHECK(omp_target_memcpy(buffer, a, sizeof a, 0, 0, 0, host) == 0);
    CHECK(omp_target_memcpy(b, buffer, sizeof a, 0, 0, host, 0) == 0);
    void *other = omp_target_alloc(sizeof a, 1);
    CHECK(omp_target_memcpy(other, buffer, 4, 8, 0, 1, 0) == 0);
    omp_target_free(other, 1);
    CHECK(omp_target_associate_ptr(a, buffer, sizeof a, 0, 0) == 0);
    CHECK(omp_target_disassociate_ptr(a, 0) == 0);
    omp_target_free(buffer, 0);

    /* The tool does this, if it is to end early. */
    if (getenv("END_EARLY")) raise(SIGUSR1), puts("the program goes on");
}
