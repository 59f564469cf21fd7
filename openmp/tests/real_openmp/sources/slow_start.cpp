/* Threads that race to their first region, while a device constructor takes longer than a thread in
 * the loader would wait. */
#include <unistd.h>

#include "check.h"

#pragma omp declare target
struct Slow {
    int ready;
    Slow() : ready(!ON_DEVICE || sleep(11) == 0) {}
};
Slow slow;
#pragma omp end declare target

int main() {
#pragma omp parallel num_threads(3)
    {
        int ready = 0;
        TARGET(map(ready)) ready = slow.ready; END
        CHECK(ready);
    }
}
