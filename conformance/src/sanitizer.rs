//! What the kit does differently in a process that has a sanitizer or Valgrind in it.

use std::ffi::{CStr, OsString, c_void};
use std::{env, mem};

/// A function of the process that takes nothing, if it has one of this name.
///
/// # Safety
///
/// The function returns a `T`, and may be called at any time.
pub(crate) unsafe fn call_if_present<T>(name: &CStr) -> Option<T> {
    // SAFETY: the name ends in a NUL, and the caller vouches for the type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        mem::transmute::<*mut c_void, Option<extern "C" fn() -> T>>(address).map(|call| call())
    }
}

/// The bytes in use on a sanitizer's heap, without those that it holds back after a `free`.
pub(crate) fn heap_in_use() -> Option<usize> {
    // SAFETY: <sanitizer/allocator_interface.h> declares it so.
    unsafe { call_if_present(c"__sanitizer_get_current_allocated_bytes") }
}

/// Whether a tool keeps freed memory out of use, so that the process grows with no leak.
pub(crate) fn is_present() -> bool {
    heap_in_use().is_some() || env::var("LD_PRELOAD").is_ok_and(|it| it.contains("vgpreload"))
}

/// The variables for a worker. A sanitizer would otherwise end it at the impossible sizes of MEM-02.
pub(crate) fn environment() -> impl Iterator<Item = (&'static str, OsString)> {
    ["ASAN_OPTIONS", "TSAN_OPTIONS"].into_iter().map(|name| {
        // The user's own come last, and win.
        let mut options = OsString::from("allocator_may_return_null=1:");
        options.extend(env::var_os(name));
        (name, options)
    })
}
