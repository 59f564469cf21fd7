#include <tenon/kernel.h>

TENON_VARIABLE tenon_u32 counter = 7;

TENON_KERNEL(empty) {}

TENON_KERNEL(bump) {
    tenon_atomic_add(&counter, 1);
}

TENON_KERNEL(add, (tenon_u32, amount), (TENON_GLOBAL tenon_u32 *, values)) {
    values[tenon_global_id(0)] += amount;
}

TENON_KERNEL(mixed, (tenon_u8, a), (TENON_GLOBAL tenon_u64 *, out), (tenon_u16, b), (double, c),
             (TENON_GLOBAL tenon_u64 *, absent), (tenon_u8, d)) {
    out[0] = a, out[1] = b, out[2] = (tenon_u64)c, out[3] = absent == 0, out[4] = d;
}

TENON_SHARED_KERNEL(through_shared, (TENON_GLOBAL tenon_u8 *, out)) {
    tenon_shared()[63] = 9;
    *out = tenon_shared()[63];
}
