//! `interop`. The CPU device has no foreign runtime, so, as the specification provides, every
//! object is `omp_interop_none`. What is left of the directive is its dependences.

use std::ffi::c_void;
use std::ptr;

use crate::clang::{self, Ident};
use crate::libomp::{self, Dependence};

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_init(
    place: Option<&Ident>,
    thread: i32,
    object: &mut *mut c_void,
    _kind: i32,
    device: i32,
    count: u32,
    dependences: *const Dependence,
) {
    // SAFETY: the compiler made the list.
    unsafe { __tgt_interop_destroy(place, thread, object, device, count, dependences) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_use(
    _place: Option<&Ident>,
    _thread: i32,
    _object: *mut *mut c_void,
    _device: i32,
    count: u32,
    dependences: *const Dependence,
) {
    // SAFETY: the compiler made the list.
    libomp::wait_for(unsafe { clang::array(dependences, count as usize) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_destroy(
    place: Option<&Ident>,
    thread: i32,
    object: &mut *mut c_void,
    device: i32,
    count: u32,
    dependences: *const Dependence,
) {
    // SAFETY: the compiler made the list.
    unsafe { __tgt_interop_use(place, thread, object, device, count, dependences) };
    *object = ptr::null_mut();
}
