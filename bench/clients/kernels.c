#include <tenon/kernel.h>

TENON_KERNEL(empty) {}

/* For a grid that covers the arrays exactly: the body of the host's loop. */
TENON_KERNEL(saxpy, (TENON_GLOBAL const float *, x), (TENON_GLOBAL float *, y), (tenon_u64, n),
             (float, a)) {
    tenon_u64 i = tenon_global_id(0);
    (void)n;
    y[i] += a * x[i];
}

/* For any grid. Without masked stores, which baseline x86-64 lacks, this is not vectorised. */
TENON_KERNEL(guarded, (TENON_GLOBAL const float *, x), (TENON_GLOBAL float *, y), (tenon_u64, n),
             (float, a)) {
    tenon_u64 i = tenon_global_id(0);
    if (i < n) y[i] += a * x[i];
}
