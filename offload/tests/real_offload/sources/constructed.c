/* Has the symbols that clang gives a cubin with C++ constructors. The simulator cannot call a
 * device function through its address, so each entry is a digit, which the kernels write down. */

#include <tenon/kernel.h>

TENON_VARIABLE tenon_u64 __init_array_object_late_0_300 = 2, __init_array_object_soon_0_200 = 1;
TENON_VARIABLE tenon_u64 __fini_array_object_only_0_200 = 3;
TENON_VARIABLE tenon_u64 *__init_array_start, *__init_array_end;
TENON_VARIABLE tenon_u64 *__fini_array_start, *__fini_array_end;
TENON_VARIABLE tenon_u64 digits, *report;

TENON_KERNEL(nvptx$device$init) {
    for (tenon_u64 *entry = __init_array_start; entry != __init_array_end; entry++)
        digits = digits * 10 + *entry;
}

TENON_KERNEL(nvptx$device$fini) { *report = digits * 10 + *__fini_array_start; }

TENON_KERNEL(report_to, (tenon_u64 *, place)) { *(report = place) = digits; }
