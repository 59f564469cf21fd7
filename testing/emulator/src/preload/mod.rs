//! The functions that this library replaces in the process.

mod drm;
mod files;
mod signals;

use std::ffi::c_int;
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{io, process, ptr};

use crate::kfd::Driver;

static DRIVER: AtomicPtr<Driver> = AtomicPtr::new(ptr::null_mut());

/// The driver, once a device file has been opened. After `fork` it is the parent's.
fn driver() -> Option<&'static Driver> {
    // SAFETY: only `open_device` stores here, and a driver is never freed.
    unsafe { DRIVER.load(Ordering::Acquire).as_ref() }
}

/// Opens a device file as `open` would. ROCr opens the first one under a lock of its own.
fn open_device() -> c_int {
    let open = || -> io::Result<_> {
        let ours = driver().filter(|driver| driver.process == process::id());
        let driver = ours.map_or_else(Driver::start, Ok)?;
        DRIVER.store(ptr::from_ref(driver).cast_mut(), Ordering::Release);
        driver.open()
    };
    open()
        .map_or_else(|error| fail(error.raw_os_error().unwrap_or(libc::EIO)), |it| it.into_raw_fd())
}

fn fail(errno: c_int) -> c_int {
    // SAFETY: this is the calling thread's `errno`.
    unsafe { *libc::__errno_location() = errno };
    -1
}
