/* SPDX-License-Identifier: MIT OR Apache-2.0 */

/* A module with global variables. Only a device with TENON_CAP_GLOBALS needs it. */

#ifndef TENON_KERNEL_H
#include <tenon/kernel.h>
#endif

TENON_VARIABLE tenon_u32 kit_counter = 7;
TENON_VARIABLE tenon_u8 kit_bytes[37] = {1, 2, 3};

TENON_KERNEL(kit_bump, (tenon_u32, index)) { kit_counter += kit_bytes[index]; }

/* Names that are longer than this are left out. */
#ifndef KIT_MAX_NAME_LENGTH
#define KIT_MAX_NAME_LENGTH 1000
#endif

/* These are optional. kit_names_N says that there are two variables with names of N bytes,
 * kit_name_xx...xa and kit_name_xx...xb. They hold N + 1 and N + 2. */
#define KIT_JOIN_(a, b) a##b
#define KIT_JOIN(a, b) KIT_JOIN_(a, b)
#define KIT_THRICE(a) KIT_JOIN(a, KIT_JOIN(a, a))
#define KIT_X_90 KIT_THRICE(KIT_THRICE(xxxxxxxxxx))
#define KIT_X_100 KIT_JOIN(KIT_X_90, xxxxxxxxxx)
#define KIT_X_190 KIT_JOIN(KIT_X_100, KIT_X_90)
#define KIT_X_990 KIT_JOIN(KIT_THRICE(KIT_THRICE(KIT_X_100)), KIT_X_90)
#define KIT_NAME(filler, last) KIT_JOIN(KIT_JOIN(kit_name_, filler), last)
#define KIT_NAMES(length, filler)                                                                  \
    TENON_VARIABLE tenon_u32 kit_names_##length = length;                                          \
    TENON_VARIABLE tenon_u32 KIT_NAME(filler, a) = length + 1;                                     \
    TENON_VARIABLE tenon_u32 KIT_NAME(filler, b) = length + 2;

#if KIT_MAX_NAME_LENGTH >= 200
KIT_NAMES(200, KIT_X_190)
#endif
#if KIT_MAX_NAME_LENGTH >= 1000
KIT_NAMES(1000, KIT_X_990)
#endif
