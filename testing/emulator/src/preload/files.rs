//! The C library's calls on the driver's files. Every other file goes on to the C library.
//!
//! `open` and `ioctl` are variadic in C. On x86-64 and AArch64 Linux their last argument arrives
//! where a fixed one would.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

use super::{driver, fail, open_device};

const DEVICES: [&CStr; 3] = [c"/dev/kfd", c"/dev/dri/renderD128", c"/dev/dri/renderD129"];
const TOPOLOGY: &[u8] = b"/sys/devices/virtual/kfd/kfd/topology";
const OUR_TOPOLOGY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/topology");
/// The type in the number of each of the driver's ioctls.
const IOCTL_TYPE: u8 = b'K';

/// The C library's function of this name and type.
macro_rules! next {
    ($name:literal as $type:ty) => {{
        static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
        if NEXT.load(Ordering::Relaxed).is_null() {
            NEXT.store(libc::dlsym(libc::RTLD_NEXT, $name.as_ptr()), Ordering::Relaxed);
        }
        mem::transmute::<*mut c_void, $type>(NEXT.load(Ordering::Relaxed))
    }};
}

/// Our file for a path in the driver's topology.
///
/// # Safety
///
/// `path` is null or a C string.
unsafe fn redirected(path: *const c_char) -> Option<CString> {
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    CString::new([OUR_TOPOLOGY.as_bytes(), path.to_bytes().strip_prefix(TOPOLOGY)?].concat()).ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut c_void {
    type Fopen = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut c_void;
    // SAFETY: the arguments are those of `fopen`.
    unsafe {
        next!(c"fopen" as Fopen)(redirected(path).as_deref().map_or(path, CStr::as_ptr), mode)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut c_void {
    type Opendir = unsafe extern "C" fn(*const c_char) -> *mut c_void;
    // SAFETY: the argument is that of `opendir`.
    unsafe { next!(c"opendir" as Opendir)(redirected(path).as_deref().map_or(path, CStr::as_ptr)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: the arguments are those of `open`.
    unsafe {
        if !path.is_null() && DEVICES.contains(&CStr::from_ptr(path)) {
            return open_device();
        }
        libc::openat(libc::AT_FDCWD, path, flags, mode)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, args: *mut c_void) -> c_int {
    let [number, kind, size, ..] = request.to_le_bytes();
    // The console's ioctls have the same type, and no size.
    match driver().filter(|_| kind == IOCTL_TYPE && size != 0) {
        // SAFETY: the arguments are those of the driver's `ioctl`.
        Some(driver) => unsafe { driver.ioctl(number, args) }.map_or_else(fail, |()| 0),
        // SAFETY: the arguments are those of `ioctl`.
        None => unsafe { libc::syscall(libc::SYS_ioctl, fd, request, args) as c_int },
    }
}
