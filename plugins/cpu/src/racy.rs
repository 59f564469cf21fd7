//! `memmove` and `memset` for memory that another thread may be using.
//!
//! Safe code can queue unordered work on the same bytes of a device. That must leave unspecified
//! values and harm nothing else, but through `ptr::copy` it would be a data race. Inline assembly
//! has the meaning of any Rust code that its instructions could stand for, which here is a relaxed
//! atomic access to each byte. So the C library's functions are called from assembly.

use std::ffi::c_void;

/// # Safety
///
/// Both ranges are valid.
#[inline]
pub(crate) unsafe fn copy(to: *mut u8, from: *const u8, length: usize) {
    // SAFETY: the caller vouches for the ranges.
    unsafe { call(libc::memmove as _, to, from.expose_provenance(), length) }
}

/// # Safety
///
/// The range is valid.
#[inline]
pub(crate) unsafe fn fill(to: *mut u8, value: u8, length: usize) {
    // SAFETY: the caller vouches for the range.
    unsafe { call(libc::memset as _, to, value.into(), length) }
}

/// # Safety
///
/// `function` is a C function that is sound for these three arguments.
#[inline]
unsafe fn call(function: *const c_void, to: *mut u8, source: usize, length: usize) {
    // SAFETY: each form follows the C calling convention, and the caller vouches for the call.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "call {}", in(reg) function, in("rdi") to, in("rsi") source, in("rdx") length,
            clobber_abi("C"),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "blr {}", in(reg) function, in("x0") to, in("x1") source, in("x2") length,
            clobber_abi("C"),
        );
        // Elsewhere, a volatile read hides from the compiler which function is called.
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        (&raw const function).cast::<unsafe extern "C" fn(*mut u8, usize, usize)>().read_volatile()(
            to, source, length,
        );
    }
}
