/* SPDX-License-Identifier: MIT OR Apache-2.0 */

/* A porting layer, so that one kernel source builds for the CPU plugin, PTX, AMD GPUs and
 * OpenCL C. For another target, replace this file with one that defines the same names.
 *
 *     TENON_KERNEL(saxpy, (float, a), (TENON_GLOBAL const float *, x),
 *                  (TENON_GLOBAL float *, y), (tenon_u64, n)) {
 *         tenon_u64 i = tenon_global_id(0);
 *         if (i < n) y[i] += a * x[i];
 *     }
 *
 * TENON_KERNEL(name, (type, name)...)         a kernel of up to 16 parameters; its packed arguments
 *                                             are laid out as a C struct of them
 * TENON_SHARED_KERNEL(name, (type, name)...)  the same, with dynamic shared memory: describe it
 *                                             with one more parameter, a last TENON_PARAM_SHARED
 * TENON_GLOBAL, TENON_SHARED                  qualify what a pointer points to
 * TENON_VARIABLE                              starts the definition of a module's global; defined
 *                                             only where the target has them
 * tenon_shared()                              the block's shared memory, as TENON_SHARED tenon_u8 *
 * tenon_thread_id(axis), tenon_block_size(axis)   as tenon_u32; the axis is 0, 1 or 2
 * tenon_block_id(axis), tenon_grid_size(axis)     as tenon_u64
 * tenon_global_id(axis)                       block id * block size + thread id
 * tenon_atomic_add(pointer, value)            adds to a global tenon_u32, and gives its old value
 * tenon_live_load(pointer), tenon_live_store(pointer, value)
 *                                             read and write a tenon_u32 in pinned memory so that
 *                                             the host sees it while the kernel runs; they order no
 *                                             other access
 * tenon_trap()                                faults
 *
 * The ids and tenon_shared() may be used only in a kernel's own body. There is no barrier: on the
 * CPU, the threads of a block run one after another. */

#ifndef TENON_KERNEL_H
#define TENON_KERNEL_H

#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#define TENON_OPENCL_
typedef uchar tenon_u8;
typedef ushort tenon_u16;
typedef uint tenon_u32;
typedef ulong tenon_u64;
#else
#include <stdint.h>
typedef uint8_t tenon_u8;
typedef uint16_t tenon_u16;
typedef uint32_t tenon_u32;
typedef uint64_t tenon_u64;
#endif

#define tenon_global_id(axis) (tenon_block_id(axis) * tenon_block_size(axis) + tenon_thread_id(axis))

/* TENON_EACH_(f, none, name, a, b) is `f(name, 1, a) f(name, 0, b)`, the number being 1 for the
 * first parameter; with no parameters it is `none`. */
#define TENON_EACH_(f, none, ...)                                                                  \
    TENON_PICK_(__VA_ARGS__, TENON_E16_, TENON_E15_, TENON_E14_, TENON_E13_, TENON_E12_,           \
                TENON_E11_, TENON_E10_, TENON_E9_, TENON_E8_, TENON_E7_, TENON_E6_, TENON_E5_,     \
                TENON_E4_, TENON_E3_, TENON_E2_, TENON_E1_, TENON_E0_, ~)                          \
    (f, none, 1, __VA_ARGS__)
#define TENON_PICK_(k, a, b, c, d, e, f, g, h, i, j, l, m, n, o, p, q, pick, ...) pick
#define TENON_E0_(f, none, first, k) none
#define TENON_E1_(f, none, first, k, p) f(k, first, p)
#define TENON_E2_(f, none, first, k, p, ...) f(k, first, p) TENON_E1_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E3_(f, none, first, k, p, ...) f(k, first, p) TENON_E2_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E4_(f, none, first, k, p, ...) f(k, first, p) TENON_E3_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E5_(f, none, first, k, p, ...) f(k, first, p) TENON_E4_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E6_(f, none, first, k, p, ...) f(k, first, p) TENON_E5_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E7_(f, none, first, k, p, ...) f(k, first, p) TENON_E6_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E8_(f, none, first, k, p, ...) f(k, first, p) TENON_E7_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E9_(f, none, first, k, p, ...) f(k, first, p) TENON_E8_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E10_(f, none, first, k, p, ...) f(k, first, p) TENON_E9_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E11_(f, none, first, k, p, ...) f(k, first, p) TENON_E10_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E12_(f, none, first, k, p, ...) f(k, first, p) TENON_E11_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E13_(f, none, first, k, p, ...) f(k, first, p) TENON_E12_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E14_(f, none, first, k, p, ...) f(k, first, p) TENON_E13_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E15_(f, none, first, k, p, ...) f(k, first, p) TENON_E14_(f, ~, 0, k, __VA_ARGS__)
#define TENON_E16_(f, none, first, k, p, ...) f(k, first, p) TENON_E15_(f, ~, 0, k, __VA_ARGS__)

#define TENON_FIRST_(first, ...) first
#define TENON_NAME_(...) TENON_FIRST_(__VA_ARGS__, ~)
#define TENON_DECLARE_(type, name) type name
#define TENON_COMMA_IF_NOT_0 ,
#define TENON_COMMA_IF_NOT_1
#define TENON_LISTED_(k, first, p) TENON_COMMA_IF_NOT_##first TENON_DECLARE_ p
#define TENON_PARAMS_(...) TENON_EACH_(TENON_LISTED_, void, __VA_ARGS__)

#if defined(TENON_OPENCL_)

#define TENON_GLOBAL __global
#define TENON_SHARED __local
#define TENON_LEADING_(k, first, p) TENON_DECLARE_ p,
#define TENON_KERNEL(...) __kernel void TENON_NAME_(__VA_ARGS__)(TENON_PARAMS_(__VA_ARGS__))
#define TENON_SHARED_KERNEL(...)                                                                   \
    __kernel void TENON_NAME_(__VA_ARGS__)(TENON_EACH_(TENON_LEADING_, , __VA_ARGS__)              \
                                               __local tenon_u8 *tenon_shared_)
#define tenon_shared() tenon_shared_
#define tenon_thread_id(axis) ((tenon_u32)get_local_id(axis))
#define tenon_block_size(axis) ((tenon_u32)get_local_size(axis))
#define tenon_block_id(axis) ((tenon_u64)get_group_id(axis))
#define tenon_grid_size(axis) ((tenon_u64)get_num_groups(axis))
#define tenon_atomic_add(pointer, value) atomic_add((pointer), (tenon_u32)(value))
#define tenon_live_load(pointer) atomic_or((pointer), 0u)
#define tenon_live_store(pointer, value) ((void)atomic_xchg((pointer), (tenon_u32)(value)))
#define tenon_trap() __builtin_trap()

#else

#define TENON_GLOBAL
#define tenon_atomic_add(pointer, value) __atomic_fetch_add((pointer), (value), __ATOMIC_RELAXED)
#define tenon_live_load(pointer) (*(volatile tenon_u32 *)(pointer))
#define tenon_live_store(pointer, value) ((void)(*(volatile tenon_u32 *)(pointer) = (value)))
#define tenon_trap() __builtin_trap()

#ifdef __cplusplus
#define TENON_C_ extern "C"
#else
#define TENON_C_
#endif

#if defined(__NVPTX__) || defined(__AMDGPU__)

#include <gpuintrin.h>

#define TENON_SHARED __gpu_local
#define TENON_VARIABLE __attribute__((visibility("protected"), used))
#define TENON_KERNEL(...)                                                                          \
    TENON_C_ __gpu_kernel void TENON_NAME_(__VA_ARGS__)(TENON_PARAMS_(__VA_ARGS__))
#define TENON_SHARED_KERNEL TENON_KERNEL
extern __gpu_local tenon_u8 tenon_shared_[] __attribute__((aligned(16)));
#define tenon_shared() tenon_shared_
#define tenon_thread_id(axis) __gpu_thread_id(axis)
#define tenon_block_size(axis) __gpu_num_threads(axis)
#define tenon_block_id(axis) ((tenon_u64)__gpu_block_id(axis))
#define tenon_grid_size(axis) ((tenon_u64)__gpu_num_blocks(axis))

#else /* The CPU plugin's `cpu-grid` format: build with `cc -O2 -shared -fPIC`. */

#include <stddef.h>

/* A run of `count` blocks along axis 0, starting at `first`. It may grow at its end. */
typedef struct tenon_cpu_blocks {
    tenon_u64 grid[3];
    tenon_u64 first[3];
    tenon_u64 count;
    void *shared;
    tenon_u32 block[3];
    tenon_u32 reserved;
} tenon_cpu_blocks;

/* What the symbol `tenon_grid1_NAME` holds for the kernel NAME. */
typedef struct tenon_cpu_kernel {
    /* Runs every thread of the blocks. The packed arguments have any alignment. */
    void (*run)(const tenon_cpu_blocks *blocks, const void *args);
    /* The offset and the length of each parameter, then a pair of zeros. */
    const tenon_u32 *params;
} tenon_cpu_kernel;

typedef struct tenon_cpu_thread_ {
    tenon_cpu_blocks at;
    tenon_u32 id[3];
} tenon_cpu_thread_;

/* Protected, so that a module never binds to a variable of the same name in the program. */
#define TENON_VARIABLE __attribute__((visibility("protected"), used))
#define TENON_SHARED
#define tenon_shared() ((tenon_u8 *)tenon_thread_->at.shared)
#define tenon_thread_id(axis) (tenon_thread_->id[axis])
#define tenon_block_size(axis) (tenon_thread_->at.block[axis])
#define tenon_block_id(axis) (tenon_thread_->at.first[axis])
#define tenon_grid_size(axis) (tenon_thread_->at.grid[axis])

/* Marks the image as `cpu-grid`. */
TENON_C_ __attribute__((weak, visibility("default"))) const char tenon_grid1 = 1;

#define TENON_SECOND_(type, name) name
#define TENON_FIELD_(k, first, p) TENON_DECLARE_ p;
#define TENON_TRAILING_(k, first, p) , TENON_DECLARE_ p
#define TENON_PASSED_(k, first, p) , tenon_args_.TENON_SECOND_ p
#define TENON_EXTENT_(k, first, p) TENON_EXTENT_OF_(struct tenon_args_##k, TENON_SECOND_ p)
#define TENON_EXTENT_OF_(type, field) offsetof(type, field), sizeof(((type *)0)->field),
#define TENON_LOADED_(k, first, p) TENON_LOAD_(struct tenon_args_##k, TENON_SECOND_ p)
#define TENON_LOAD_(type, field)                                                                   \
    __builtin_memcpy(&tenon_args_.field, (const char *)args + offsetof(type, field),               \
                     sizeof tenon_args_.field);
#define TENON_BODY_(k, ...)                                                                        \
    static inline __attribute__((always_inline)) void tenon_body_##k(                              \
        __attribute__((unused))                                                                    \
        const tenon_cpu_thread_ *tenon_thread_ TENON_EACH_(TENON_TRAILING_, , __VA_ARGS__))

/* The body is inlined into the loops over threads, where the compiler can vectorise it. */
#define TENON_KERNEL(...) TENON_EXPANDED_(TENON_NAME_(__VA_ARGS__), __VA_ARGS__)
#define TENON_SHARED_KERNEL TENON_KERNEL
#define TENON_EXPANDED_(k, ...) TENON_GRID_KERNEL_(k, __VA_ARGS__)
#define TENON_GRID_KERNEL_(k, ...)                                                                 \
    struct tenon_args_##k {                                                                        \
        TENON_EACH_(TENON_FIELD_, char none;, __VA_ARGS__)                                         \
    };                                                                                             \
    TENON_BODY_(k, __VA_ARGS__);                                                                   \
    static void tenon_run_##k(const tenon_cpu_blocks *blocks, const void *args) {                  \
        struct tenon_args_##k tenon_args_;                                                         \
        tenon_cpu_thread_ t;                                                                       \
        tenon_u64 end = blocks->first[0] + blocks->count;                                          \
        TENON_EACH_(TENON_LOADED_, (void)args; (void)tenon_args_;, __VA_ARGS__)                    \
        for (t.at = *blocks; t.at.first[0] < end; t.at.first[0]++)                                 \
            for (t.id[2] = 0; t.id[2] < t.at.block[2]; t.id[2]++)                                  \
                for (t.id[1] = 0; t.id[1] < t.at.block[1]; t.id[1]++)                              \
                    for (t.id[0] = 0; t.id[0] < t.at.block[0]; t.id[0]++)                          \
                        tenon_body_##k(&t TENON_EACH_(TENON_PASSED_, , __VA_ARGS__));              \
    }                                                                                              \
    static const tenon_u32 tenon_params_##k[] = {TENON_EACH_(TENON_EXTENT_, , __VA_ARGS__) 0, 0};  \
    TENON_C_ __attribute__((visibility("default")))                                                \
    const tenon_cpu_kernel tenon_grid1_##k = {tenon_run_##k, tenon_params_##k};                    \
    TENON_BODY_(k, __VA_ARGS__)

#endif
#endif
#endif
