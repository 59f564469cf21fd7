//! Modules: shared objects, loaded from a copy in memory (IMAGE-01).

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::process;
use std::ptr::NonNull;

use tenon_sdk::{Error, Modules, Result, status};

use crate::device::Device;
use crate::image;

const MFD_CLOEXEC: c_uint = 1;
const RTLD_NOW: c_int = 2;
const RTLD_NOLOAD: c_int = 4;

unsafe extern "C" {
    fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
    fn dlopen(path: *const c_char, flags: c_int) -> Option<NonNull<c_void>>;
    fn dlsym(library: NonNull<c_void>, name: *const c_char) -> Option<NonNull<c_void>>;
    fn dlclose(library: NonNull<c_void>) -> c_int;
    fn dlerror() -> *const c_char;
}

pub struct Module {
    library: NonNull<c_void>,
    _file: File,
}

// SAFETY: any thread may use a library's handle.
unsafe impl Send for Module {}
// SAFETY: as for `Send`.
unsafe impl Sync for Module {}

impl Module {
    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the library is open.
        unsafe { dlsym(self.library, name.as_ptr()) }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the library is open, and the SDK has dropped its kernels.
        unsafe { dlclose(self.library) };
    }
}

// To offer globals, add `find_global` and set `CAP_GLOBALS` (IMAGE-04).
impl Modules for Device {
    type Module = Module;

    unsafe fn load_module(&self, image: &[u8]) -> Result<Module> {
        image::check(image)?;
        let (file, path) = copy_to_file(image).map_err(|error| {
            Error::new(status::FAILED, format_args!("cannot copy the image: {error}"))
        })?;
        // SAFETY: the caller vouches for the image's code.
        let Some(library) = (unsafe { dlopen(path.as_ptr(), RTLD_NOW) }) else {
            // SAFETY: `dlopen` has just failed on this thread, so there is a message.
            let why = unsafe { CStr::from_ptr(dlerror()) };
            return Err(Error::new(status::INVALID_IMAGE, why.to_string_lossy()));
        };
        Ok(Module { library, _file: file })
    }
}

/// Gives a file in memory that holds `image`, and a path to it.
fn copy_to_file(image: &[u8]) -> io::Result<(File, CString)> {
    // SAFETY: the name ends in a NUL, and the new descriptor has no other owner.
    let mut file = unsafe {
        match memfd_create(c"tenon-image".as_ptr(), MFD_CLOEXEC) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    file.write_all(image)?;
    // `dlopen` knows a library by its path, and an earlier image may still be known by this one.
    let mut passed_over = Vec::new();
    loop {
        let path = CString::new(format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd()))?;
        // SAFETY: this loads nothing, and gives back the reference that it takes.
        match unsafe { dlopen(path.as_ptr(), RTLD_NOW | RTLD_NOLOAD).map(|it| dlclose(it)) } {
            None => return Ok((file, path)),
            Some(_) => {
                let moved = file.try_clone()?;
                passed_over.push(std::mem::replace(&mut file, moved));
            }
        }
    }
}
