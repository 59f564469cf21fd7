/* SPDX-License-Identifier: MIT OR Apache-2.0 */

/* The conformance kit's main image. README.md says how to build it. */

#ifndef TENON_KERNEL_H
#include <tenon/kernel.h>
#endif

/* Kernels with more bytes of arguments than this are left out. */
#ifndef KIT_MAX_ARGS_SIZE
#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#define KIT_MAX_ARGS_SIZE 1024
#elif defined(__NVPTX__) || defined(__AMDGPU__)
#define KIT_MAX_ARGS_SIZE 4096
#else
#define KIT_MAX_ARGS_SIZE 32768
#endif
#endif

/* Names that are longer than this are left out. PoCL 3 makes a path of each, and aborts if that is
 * too long. */
#ifndef KIT_MAX_NAME_LENGTH
#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#define KIT_MAX_NAME_LENGTH 200
#else
#define KIT_MAX_NAME_LENGTH 1000
#endif
#endif

/* Unrolling would only make the images larger. */
#ifdef __clang__
#define KIT_ROLLED _Pragma("nounroll")
#else
#define KIT_ROLLED
#endif

/* On the host's own processors, a kernel that waits for long leaves its core to others. */
#ifdef TENON_GRID_KERNEL_
#include <poll.h>
#define KIT_PAUSE(looks) ((looks) >> 62 ? (void)poll(0, 0, 1) : (void)0)
#else
#define KIT_PAUSE(looks) ((void)0)
#endif

TENON_KERNEL(kit_nothing) {}

/* second.c has a kernel of this name too, which stores something else. */
TENON_KERNEL(kit_store, (TENON_GLOBAL tenon_u32 *, out), (tenon_u16, value)) { *out = value; }

/* Steps of this kind do not commute, so the result shows the order that they ran in. Any
 * one-dimensional grid covers all the words. */
TENON_KERNEL(kit_mix, (TENON_GLOBAL tenon_u32 *, to), (TENON_GLOBAL const tenon_u32 *, from),
             (tenon_u32, factor), (tenon_u32, term), (tenon_u64, count)) {
    tenon_u64 threads = tenon_grid_size(0) * tenon_block_size(0);
    KIT_ROLLED
    for (tenon_u64 i = tenon_global_id(0); i < count; i += threads) to[i] = from[i] * factor + term;
}

/* Each thread adds 1 to a word of its own. One that has no word, or that sees another shape than
 * the one given, adds to the word after the last. */
TENON_KERNEL(kit_count, (TENON_GLOBAL tenon_u32 *, counts), (tenon_u64, count), (tenon_u64, grid_x),
             (tenon_u64, grid_y), (tenon_u64, grid_z), (tenon_u32, block_x), (tenon_u32, block_y),
             (tenon_u32, block_z)) {
    tenon_u64 i = (tenon_global_id(2) * grid_y * block_y + tenon_global_id(1)) * grid_x * block_x +
                  tenon_global_id(0);
    tenon_u64 differs = (tenon_grid_size(0) ^ grid_x) | (tenon_block_size(0) ^ block_x) |
                        (tenon_grid_size(1) ^ grid_y) | (tenon_block_size(1) ^ block_y) |
                        (tenon_grid_size(2) ^ grid_z) | (tenon_block_size(2) ^ block_z);
    tenon_atomic_add(&counts[differs || i >= count ? count : i], 1);
}

TENON_KERNEL(kit_scalars, (tenon_u8, a), (tenon_u64, b), (tenon_u16, c), (tenon_u32, d),
             (tenon_u8, e), (tenon_u8, f), (TENON_GLOBAL tenon_u64 *, out), (float, g),
             (tenon_u16, h)) {
    union {
        float value;
        tenon_u32 bits;
    } real;
    real.value = g;
    out[0] = a;
    out[1] = b;
    out[2] = c;
    out[3] = d;
    out[4] = e;
    out[5] = f;
    out[6] = real.bits;
    out[7] = h;
}

typedef struct {
    tenon_u8 a;
    tenon_u64 b;
    tenon_u16 c;
    tenon_u32 d;
} kit_record;

TENON_KERNEL(kit_struct, (tenon_u8, before), (kit_record, record),
             (TENON_GLOBAL tenon_u64 *, out)) {
    out[0] = before;
    out[1] = record.a;
    out[2] = record.b;
    out[3] = record.c;
    out[4] = record.d;
}

typedef struct {
    tenon_u32 value;
    tenon_u64 address;
} kit_link;

/* Stores through two addresses that are not parameters: one in a struct, and one in memory. */
TENON_KERNEL(kit_follow, (kit_link, link), (TENON_GLOBAL const tenon_u64 *, stored)) {
    *(TENON_GLOBAL tenon_u32 *)link.address = link.value;
    *(TENON_GLOBAL tenon_u32 *)*stored = link.value;
}

/* kit_args_N takes N bytes of arguments, and copies out all but the pointer. */
#define KIT_ARGS(size)                                                                             \
    typedef struct {                                                                               \
        tenon_u64 words[size / 8 - 1];                                                             \
    } kit_words_##size;                                                                            \
    TENON_KERNEL(kit_args_##size, (TENON_GLOBAL tenon_u64 *, out), (kit_words_##size, in)) {       \
        KIT_ROLLED                                                                                 \
        for (tenon_u32 i = 0; i < size / 8 - 1; i++) out[i] = in.words[i];                         \
    }

KIT_ARGS(256)
#if KIT_MAX_ARGS_SIZE >= 1024
KIT_ARGS(1024)
#endif
#if KIT_MAX_ARGS_SIZE >= 4096
KIT_ARGS(4096)
#endif
#if KIT_MAX_ARGS_SIZE >= 32768
KIT_ARGS(32768)
#endif

/* Each thread writes its share of the block's shared memory, reads it back, and adds the number of
 * bytes that kept their value to the block's word. */
TENON_SHARED_KERNEL(kit_shared, (TENON_GLOBAL tenon_u32 *, kept), (tenon_u32, size)) {
    TENON_SHARED volatile tenon_u8 *shared = tenon_shared();
    tenon_u32 block = (tenon_u32)tenon_block_id(0), same = 0;
    KIT_ROLLED
    for (tenon_u32 i = tenon_thread_id(0); i < size; i += tenon_block_size(0))
        shared[i] = (tenon_u8)(i % 251 + block);
    KIT_ROLLED
    for (tenon_u32 i = tenon_thread_id(0); i < size; i += tenon_block_size(0))
        same += shared[i] == (tenon_u8)(i % 251 + block);
    tenon_atomic_add(&kept[block], same);
}

/* Holds a stream busy. It sets flags[1], looks at flags[0] until that is set or `looks` run out,
 * and sets flags[2]. */
TENON_KERNEL(kit_wait, (TENON_GLOBAL tenon_u32 *, flags), (tenon_u64, looks)) {
    tenon_live_store(&flags[1], 1);
    KIT_ROLLED
    while (looks > 0 && !tenon_live_load(&flags[0])) KIT_PAUSE(looks), looks--;
    tenon_live_store(&flags[2], 1);
}

/* Launched only on a device with TENON_CAP_SURVIVES_FAULT. */
TENON_KERNEL(kit_fault, (tenon_u32, really)) {
    if (really) tenon_trap();
}

/* The kernels from here on are optional. A check that finds one missing is a best effort. */

/* For a grid that is too long to count in full, and has one axis. Counting back from the last block,
 * each 2^shift'th adds 1 to a word of its own, of 64. One that lies outside the grid, or that sees
 * another, adds to the word after those. */
TENON_KERNEL(kit_sample, (TENON_GLOBAL tenon_u32 *, counts), (tenon_u64, blocks),
             (tenon_u32, shift)) {
    tenon_u64 back = blocks - 1 - (tenon_block_id(0) + tenon_block_id(1) + tenon_block_id(2));
    if ((back & (((tenon_u64)1 << shift) - 1)) == 0 &&
        (tenon_thread_id(0) | tenon_thread_id(1) | tenon_thread_id(2)) == 0) {
        tenon_u64 seen = tenon_grid_size(0) * tenon_grid_size(1) * tenon_grid_size(2);
        tenon_atomic_add(&counts[seen != blocks || back >= blocks ? 64 : back >> shift], 1);
    }
}

typedef struct {
    tenon_u8 bytes[3];
} kit_three;

typedef struct {
    tenon_u8 bytes[9];
} kit_nine;

/* Its arguments end after 21 bytes, and it copies out all but the pointer. */
TENON_KERNEL(kit_odd, (TENON_GLOBAL tenon_u8 *, out), (tenon_u8, a), (kit_three, b), (kit_nine, c)) {
    out[0] = a;
    for (tenon_u32 i = 0; i < 3; i++) out[1 + i] = b.bytes[i];
    for (tenon_u32 i = 0; i < 9; i++) out[4 + i] = c.bytes[i];
}

/* The same, with 16 parameters that end after 23 bytes. */
TENON_KERNEL(kit_many, (TENON_GLOBAL tenon_u8 *, out), (tenon_u8, a), (tenon_u8, b), (tenon_u8, c),
             (tenon_u8, d), (tenon_u8, e), (tenon_u8, f), (tenon_u8, g), (tenon_u8, h),
             (tenon_u8, i), (tenon_u8, j), (tenon_u8, k), (tenon_u8, l), (tenon_u8, m),
             (tenon_u8, n), (tenon_u8, o)) {
    out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f, out[6] = g, out[7] = h;
    out[8] = i, out[9] = j, out[10] = k, out[11] = l, out[12] = m, out[13] = n, out[14] = o;
}

/* kit_names_N says that there are two kernels with names of N bytes, kit_name_xx...xa and
 * kit_name_xx...xb. They store N + 1 and N + 2. */
#define KIT_JOIN_(a, b) a##b
#define KIT_JOIN(a, b) KIT_JOIN_(a, b)
#define KIT_THRICE(a) KIT_JOIN(a, KIT_JOIN(a, a))
#define KIT_X_90 KIT_THRICE(KIT_THRICE(xxxxxxxxxx))
#define KIT_X_100 KIT_JOIN(KIT_X_90, xxxxxxxxxx)
#define KIT_X_190 KIT_JOIN(KIT_X_100, KIT_X_90)
#define KIT_X_990 KIT_JOIN(KIT_THRICE(KIT_THRICE(KIT_X_100)), KIT_X_90)
#define KIT_NAME(filler, last) KIT_JOIN(KIT_JOIN(kit_name_, filler), last)
#define KIT_NAMES(length, filler)                                                                  \
    TENON_KERNEL(kit_names_##length) {}                                                            \
    TENON_KERNEL(KIT_NAME(filler, a), (TENON_GLOBAL tenon_u32 *, out)) { *out = length + 1; }      \
    TENON_KERNEL(KIT_NAME(filler, b), (TENON_GLOBAL tenon_u32 *, out)) { *out = length + 2; }

#if KIT_MAX_NAME_LENGTH >= 200
KIT_NAMES(200, KIT_X_190)
#endif
#if KIT_MAX_NAME_LENGTH >= 1000
KIT_NAMES(1000, KIT_X_990)
#endif
