#include <tenon/kernel.h>

TENON_VARIABLE tenon_u32 offset = 5;
TENON_VARIABLE const tenon_u32 constant = 6;

TENON_KERNEL(scale, (tenon_u64 *, words), (tenon_u64, factor), (tenon_u64, addend)) {
    tenon_u64 i = tenon_global_id(0);
    words[i] = words[i] * factor + addend;
}

/* Its arguments have padding in the middle and at the end. */
TENON_SHARED_KERNEL(place, (tenon_u8, small), (tenon_u32 *, out), (tenon_u16, width)) {
    tenon_u32 thread = tenon_thread_id(1) * tenon_block_size(0) + tenon_thread_id(0);
    tenon_shared()[thread] = small;
    out[tenon_global_id(1) * width + tenon_global_id(0)] = tenon_shared()[thread] + offset + thread;
}
