/* The kernels of gpu.c. */

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void

/* HIP looks into the arguments that are pointers, and so would refuse some of these. */
KERNEL store(unsigned long to, int value) { *(int *)to = value; }

/* It asks for no other id than x, so the compiler does not mask v0. */
KERNEL sum_x(int *sum) {
    __atomic_fetch_add(sum, __builtin_amdgcn_workitem_id_x(), __ATOMIC_RELAXED);
}

/* Each of two kernels ends only if the other runs meanwhile. */
KERNEL meet(volatile int *own, volatile int *other) {
    *own = 1;
    while (!*other) {}
}

/* The first group ends only if the second runs meanwhile. */
KERNEL wait_for_next_group(volatile int *flag) {
    if (__builtin_amdgcn_workgroup_id_x() == 1) *flag = 1;
    while (!*flag) {}
}

KERNEL check_rounding(void) {
    if (__builtin_flt_rounds() != 1) __builtin_trap();
}

KERNEL trap(void) { __builtin_trap(); }

KERNEL unknown_mnemonic(void) { __asm__ volatile("v_cubeid_f32 v0, v1, v2, v3"); }

KERNEL unknown_modifier(void) { __asm__ volatile("v_mad_u32_u24 v0, v1, v2, v3 clamp"); }

KERNEL no_encoding(void) { __asm__ volatile(".long 0xffffffff"); }

KERNEL overflow_stack(void) { *(__attribute__((address_space(5))) volatile int *)(1 << 20) = 0; }
