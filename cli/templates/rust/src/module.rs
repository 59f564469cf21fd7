//! Modules: shared objects, loaded from a copy in memory (IMAGE-01).

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::process;
use std::ptr::{self, NonNull};

use tenon_sdk::{Error, Modules, Result, status};

use crate::device::Device;
use crate::image;

const MFD_CLOEXEC: c_uint = 1;
const RTLD_NOW: c_int = 2;
const RTLD_NOLOAD: c_int = 4;
const RTLD_DI_LINKMAP: c_int = 2;
const RTLD_DL_SYMENT: c_int = 1;
const RTLD_DL_LINKMAP: c_int = 2;

pub const STT_OBJECT: u8 = 1;
pub const STT_FUNC: u8 = 2;

/// `Elf64_Sym`
#[repr(C)]
struct Symbol {
    name: u32,
    info: u8,
    other: u8,
    section: u16,
    value: u64,
    size: u64,
}

unsafe extern "C" {
    fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
    fn dlopen(path: *const c_char, flags: c_int) -> Option<NonNull<c_void>>;
    fn dlsym(library: NonNull<c_void>, name: *const c_char) -> Option<NonNull<c_void>>;
    fn dlinfo(library: NonNull<c_void>, request: c_int, out: &mut *const c_void) -> c_int;
    fn dladdr1(at: NonNull<c_void>, _: &mut [usize; 4], out: &mut *const c_void, _: c_int)
    -> c_int;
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

    /// The address and the size of a function or a variable that the image itself defines. `dlsym`
    /// alone would also find those of the libraries that it needs.
    pub fn own_symbol(&self, name: &CStr, kind: u8) -> Option<(NonNull<c_void>, u64)> {
        let address = self.symbol(name)?;
        let [mut ours, mut owner, mut entry] = [ptr::null(); 3];
        // SAFETY: the library is open, each output has room, and an entry is a symbol's.
        let symbol = unsafe {
            dlinfo(self.library, RTLD_DI_LINKMAP, &mut ours);
            dladdr1(address, &mut [0; 4], &mut owner, RTLD_DL_LINKMAP);
            dladdr1(address, &mut [0; 4], &mut entry, RTLD_DL_SYMENT);
            entry.cast::<Symbol>().as_ref()?
        };
        (owner == ours && symbol.info & 0xf == kind).then_some((address, symbol.size))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the library is open, and the SDK has dropped its kernels.
        unsafe { dlclose(self.library) };
    }
}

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

    // Without globals, clear `CAP_GLOBALS` and remove this (IMAGE-04).
    fn find_global(&self, module: &Module, name: &CStr) -> Result<(u64, u64)> {
        let found = module.own_symbol(name, STT_OBJECT);
        let missing =
            || Error::new(status::NOT_FOUND, format_args!("no global is called {name:?}"));
        found.map(|(address, size)| (address.as_ptr() as u64, size)).ok_or_else(missing)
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
