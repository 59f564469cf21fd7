/* The kernel of both applications. docs/gpu-plugins.md says how to build it. */

#include <tenon/kernel.h>

TENON_KERNEL(add, (TENON_GLOBAL tenon_u32 *, values), (tenon_u32, term), (tenon_u32, count)) {
    tenon_u64 i = tenon_global_id(0);
    if (i < count) values[i] += term;
}
