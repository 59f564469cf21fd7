/* What the random kernels are written in. With -fwrapv and -ffp-contract=off, everything here has
 * one result, on the GPU and on the host. */

#include "shape.h"

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef float f32;
typedef double f64;
typedef u16 u16x2 __attribute__((vector_size(4)));
typedef i16 i16x2 __attribute__((vector_size(4)));

#define INLINE static inline __attribute__((always_inline, unused))
#define CALLED static __attribute__((noinline, unused))

#ifdef __AMDGPU__

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
#define thread_id() __builtin_amdgcn_workitem_id_x()
#define group_id() __builtin_amdgcn_workgroup_id_x()

INLINE void barrier(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

/* These three work among 32 lanes, whatever the size of a wave. */
INLINE u32 shuffle(u32 value, u32 lane) {
    return __builtin_amdgcn_ds_bpermute(4 * (thread_id() / 32 * 32 + lane % 32), value);
}

INLINE u32 ballot(int vote) {
    enum { NOT_EQUAL = 33 };
    return __builtin_amdgcn_uicmp(vote, 0, NOT_EQUAL) >> thread_id() % WAVE / 32 * 32;
}

INLINE u32 broadcast(u32 value, u32 lane) {
    u32 low = __builtin_amdgcn_readlane(value, lane);
    u32 high = __builtin_amdgcn_readlane(value, (lane + 32) % WAVE);
    return thread_id() % 64 < 32 ? low : high;
}

#else /* compare.c runs the threads of a group in turn, each up to its next barrier. */

#define KERNEL void
#define SHARED static
#define broadcast shuffle
u32 thread_id(void), group_id(void);
void barrier(void);

CALLED const u32 *gather(u32 value) {
    static u32 values[GROUP_SIZE];
    barrier();
    values[thread_id()] = value;
    barrier();
    return &values[thread_id() / 32 * 32];
}

INLINE u32 shuffle(u32 value, u32 lane) { return gather(value)[lane % 32]; }

CALLED u32 ballot(int vote) {
    const u32 *votes = gather(vote != 0);
    u32 mask = 0;
    for (int lane = 0; lane < 32; lane++) mask |= votes[lane] << lane;
    return mask;
}

#endif

/* Clang 16 and 19 miscompile some code when they know a value's range: the upper halves of packed
 * constants, 24-bit products, and 64-bit quotients of narrow numbers. This hides the range. */
#if defined(__AMDGPU__) && __clang_major__ < 22
#define HIDE(value) ({ __auto_type hidden = (value); __asm__("" : "+v"(hidden)); hidden; })
#else
#define HIDE(value) (value)
#endif

/* Division, and conversion from a double, for every value. */
#define INTEGER(T, least, most)                                                                    \
    INLINE int divides_##T(T a, T b) { return b && !(least != 0 && a == least && b == (T)-1); }    \
    INLINE T dividend_##T(T a) { return sizeof a == 8 ? (T)HIDE((u64)a) : a; }                     \
    INLINE T div_##T(T a, T b) { return dividend_##T(a) / (divides_##T(a, b) ? b : 1); }           \
    INLINE T rem_##T(T a, T b) { return dividend_##T(a) % (divides_##T(a, b) ? b : 1); }           \
    INLINE T T##_of_f32(f32 a) { return a > (f32)least && a < (f32)most ? (T)a : 7; }              \
    INLINE T T##_of_f64(f64 a) { return a > (f64)least && a < (f64)most ? (T)a : 7; }              \
    INLINE T min_##T(T a, T b) { return a < b ? a : b; }                                           \
    INLINE T max_##T(T a, T b) { return a > b ? a : b; }                                           \
    INLINE T add_sat_##T(T a, T b) {                                                               \
        T sum;                                                                                     \
        return __builtin_add_overflow(a, b, &sum) ? (least != 0 && sum > 0 ? least : most) : sum;  \
    }                                                                                              \
    INLINE T mul_or_zero_##T(T a, T b) {                                                           \
        T product;                                                                                 \
        return __builtin_mul_overflow(a, b, &product) ? 0 : product;                               \
    }                                                                                              \
    INLINE u64 bits_##T(T a) { return a; }

INTEGER(u8, 0, UINT8_MAX)
INTEGER(u16, 0, UINT16_MAX)
INTEGER(u32, 0, UINT32_MAX)
INTEGER(u64, 0, UINT64_MAX)
INTEGER(i8, INT8_MIN, INT8_MAX)
INTEGER(i16, INT16_MIN, INT16_MAX)
INTEGER(i32, INT32_MIN, INT32_MAX)
INTEGER(i64, INT64_MIN, INT64_MAX)

/* A NaN's bits, and which zero is the lesser, differ between machines. */
#define FLOAT(T, U, suffix)                                                                        \
    INLINE u64 bits_##T(T a) { return a != a ? 1 : (union { T real; U bits; }){a}.bits; }          \
    INLINE T min_##T(T a, T b) { return __builtin_fmin##suffix(a, b) + 0; }                        \
    INLINE T max_##T(T a, T b) { return __builtin_fmax##suffix(a, b) + 0; }                        \
    INLINE T copysign_##T(T a, T b) { return __builtin_copysign##suffix(a, b != b ? 1 : b); }

FLOAT(f32, u32, f)
FLOAT(f64, u64, )

INLINE u16x2 pair(u32 halves) { return (u16x2)HIDE(halves); }

INLINE u32 rotate(u32 a, u32 count) { return a << count % 32 | a >> -count % 32; }
INLINE u32 clz32(u32 a) { return a ? __builtin_clz(a) : 32; }
INLINE u32 clz64(u64 a) { return a ? __builtin_clzll(a) : 64; }
INLINE u32 ctz32(u32 a) { return a ? __builtin_ctz(a) : 32; }
INLINE u32 ctz64(u64 a) { return a ? __builtin_ctzll(a) : 64; }

/* The compiler cannot tell which memory these point to. */
CALLED u64 exchange(u64 *at, u64 value) {
    u64 old = *at;
    *at = value;
    return old;
}

CALLED i32 exchange_parts(void *at, u32 index, u32 value) {
    i8 *bytes = at;
    i32 old = bytes[index % 8] + ((u16 *)at)[index / 8 % 4];
    bytes[index / 32 % 8] = value;
    ((u16 *)at)[index / 256 % 4] = value >> 16;
    return old;
}

/* Clang 22 miscompiles a `default:` that has become empty, in its pass StructurizeCFG. */
#define KEEP_BLOCK __asm__ volatile("")

#define ATOMIC(operation, at, value) __atomic_fetch_##operation(at, value, __ATOMIC_RELAXED)

/* Adds `value` at `at`. In any order of the threads, the results add up to the total squared. */
#define ADD_AND_SQUARE(at, value) ((2 * ATOMIC(add, at, value) + (value)) * (value))

#define ATOMIC_MAX(T, at, value)                                                                   \
    for (T old = 0, new = (value);                                                                 \
         new > old &&                                                                              \
         !__atomic_compare_exchange_n(at, &old, new, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);)

SHARED u64 shared[GROUP_SIZE];
SHARED u32 shared_total;

/* The start and the end of every kernel. */
#define BEGIN                                                                                      \
    u32 thread = thread_id(), id = group_id() * GROUP_SIZE + thread;                               \
    __attribute__((unused)) const input *own = &inputs[id], *common = &inputs[group_id()];         \
    u64 *results = out->results[id], stack[24];                                                    \
    u32 small[8];                                                                                  \
    for (int i = 0; i < 24; i++) stack[i] = own->integers[i % INPUTS] + i;                         \
    for (int i = 0; i < 8; i++) small[i] = common->integers[i];                                    \
    shared[thread] = id;                                                                           \
    if (thread == 0) shared_total = 0;                                                             \
    barrier();

#define END                                                                                        \
    barrier();                                                                                     \
    results[0] += shared[thread] + shared_total + stack[id % 24] + small[id % 8];
