// The kernel that host.c and program.c run, and a global for the devices that have them.

#include <tenon/kernel.h>

TENON_VARIABLE tenon_u32 answer = 42;

TENON_KERNEL(affine, (TENON_GLOBAL tenon_u32 *, to), (TENON_GLOBAL const tenon_u32 *, from),
             (tenon_u32, factor), (tenon_u32, term), (tenon_u64, count)) {
    tenon_u64 i = tenon_global_id(0);
    if (i < count)
        to[i] = from[i] * factor + term;
}
