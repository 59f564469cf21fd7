//! Makes HIP sleep while it waits for the GPU.
//!
//! HIP asks ROCr to spin, which takes a core from the emulator that it is waiting for. The request
//! is only a hint, so changing it changes no result.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, process, ptr};

use super::driver;

const BLOCKED: u32 = 0;

type Wait = unsafe extern "C" fn(u64, u32, i64, u64, u32) -> i64;

/// ROCr's own function. `RTLD_NEXT` would miss it, since HIP is usually opened with `RTLD_LOCAL`.
fn rocr_wait() -> Wait {
    static WAIT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    // SAFETY: the caller is linked to ROCr, so it is loaded, and this handle keeps it loaded.
    unsafe {
        if WAIT.load(Ordering::Relaxed).is_null() {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
            let rocr = libc::dlopen(c"libhsa-runtime64.so.1".as_ptr(), flags);
            WAIT.store(libc::dlsym(rocr, c"hsa_signal_wait_scacquire".as_ptr()), Ordering::Relaxed);
        }
        mem::transmute::<*mut c_void, Wait>(WAIT.load(Ordering::Relaxed))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_signal_wait_scacquire(
    signal: u64,
    condition: u32,
    value: i64,
    timeout: u64,
    _hint: u32,
) -> i64 {
    if let Some(driver) = driver().filter(|driver| driver.process == process::id()) {
        driver.poller.poll();
    }
    // SAFETY: the arguments are the caller's.
    unsafe { rocr_wait()(signal, condition, value, timeout, BLOCKED) }
}
