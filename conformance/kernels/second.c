/* SPDX-License-Identifier: MIT OR Apache-2.0 */

/* A second module, to load beside the main one. */

#ifndef TENON_KERNEL_H
#include <tenon/kernel.h>
#endif

/* main.c has a kernel of this name too, which stores the value as it is. */
TENON_KERNEL(kit_store, (TENON_GLOBAL tenon_u32 *, out), (tenon_u16, value)) {
    *out = value + 0x20000u;
}

TENON_KERNEL(kit_second_only) {}
