#include <tenon/kernel.h>

TENON_KERNEL(empty) {}

TENON_KERNEL(saxpy, (TENON_GLOBAL const float *, x), (TENON_GLOBAL float *, y), (tenon_u64, n),
             (float, a)) {
    tenon_u64 i = tenon_global_id(0);
    if (i < n) y[i] += a * x[i];
}
