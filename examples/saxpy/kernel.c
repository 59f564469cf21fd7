// One source for every device. For the CPU plugin: cc -O2 -shared -fPIC kernel.c -o saxpy.so

#include <tenon/kernel.h>

TENON_KERNEL(saxpy, (float, a), (TENON_GLOBAL const float *, x), (TENON_GLOBAL float *, y),
             (tenon_u64, n)) {
    tenon_u64 i = tenon_global_id(0);
    if (i < n)
        y[i] += a * x[i];
}
