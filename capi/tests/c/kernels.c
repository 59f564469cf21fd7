#include <stdlib.h>
#include <tenon/kernel.h>
#include <unistd.h>

TENON_VARIABLE tenon_u32 counter;

TENON_KERNEL(bump) {
    tenon_atomic_add(&counter, 1);
}

// Sets the flag to 1, and runs until it is something else.
TENON_KERNEL(spin, (TENON_GLOBAL tenon_u32 *, flag)) {
    tenon_live_store(flag, 1);
    while (tenon_live_load(flag) == 1)
        usleep(100);
}

TENON_KERNEL(leave, (tenon_u64, code)) {
    exit((int)code);
}
