//! The kit's kernels: their sources, and the images built from them.

/// What `tenon kernels` writes: each file's relative path and its text. `README.md` is the contract.
pub const SOURCES: &[(&str, &str)] = &[
    ("README.md", include_str!("../kernels/README.md")),
    ("main.c", include_str!("../kernels/main.c")),
    ("second.c", include_str!("../kernels/second.c")),
    ("globals.c", include_str!("../kernels/globals.c")),
    ("tenon/kernel.h", include_str!("../kernels/tenon/kernel.h")),
];
