//! A GPU image of an OpenMP program: whether it can run, and what its symbols tell of its kernels.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tenon_formats::offload::{GpuImage, Runnable, clang_versions};
use tenon_fuzz::{accepted, assert_within, in_linear_memory};

fuzz_target!(|bytes: &[u8]| in_linear_memory(bytes, || check(bytes)));

fn check(bytes: &[u8]) {
    let runnable = accepted(Runnable::judge(bytes));
    clang_versions(bytes);
    let Some(image) = accepted(GpuImage::parse(bytes)) else {
        return assert!(runnable.is_none_or(|it| it.gpu.is_none()));
    };
    for name in [b"region".as_slice(), b"old_region", b""] {
        accepted(image.kernel(name));
    }
    for name in accepted(image.by_priority(b"__init_array_object_")).into_iter().flatten() {
        assert_within(bytes, name);
    }
    image.has_dynamic_stack();
    // The runtime overwrites these bytes in its copy.
    for kind in image.automatic_kinds() {
        assert!(matches!(&bytes[kind], b"init" | b"fini"));
    }
}
