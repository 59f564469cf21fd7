/* SPDX-License-Identifier: MIT OR Apache-2.0 */

/* A module with global variables. Only a device with TENON_CAP_GLOBALS needs it. */

#ifndef TENON_KERNEL_H
#include <tenon/kernel.h>
#endif

TENON_VARIABLE tenon_u32 kit_counter = 7;
TENON_VARIABLE tenon_u8 kit_bytes[37] = {1, 2, 3};

TENON_KERNEL(kit_bump, (tenon_u32, index)) { kit_counter += kit_bytes[index]; }
