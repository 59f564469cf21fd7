//! Loads shared objects from bytes.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_int, c_void};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::ptr::NonNull;

use tenon_formats::cpu_image::{self, CpuImage, Kind};
use tenon_sdk::{Error, Modules, Result, status};

use crate::device::Device;

/// A private copy of an image.
#[derive(Debug)]
pub struct Module {
    pub(crate) kind: Kind,
    /// Read from the image, since `dlsym` would also find the symbols of its dependencies.
    symbols: HashMap<CString, Symbol>,
    _library: Library,
    /// Kept open so that a debugger can read the image by its path.
    _file: File,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbol {
    pub(crate) address: usize,
    pub(crate) size: u64,
    pub(crate) is_function: bool,
}

impl Module {
    pub(crate) fn symbol(&self, name: &CStr) -> Option<Symbol> {
        self.symbols.get(name).copied()
    }
}

pub(crate) fn parse(image: &[u8]) -> Result<CpuImage<'_>> {
    CpuImage::parse(image).map_err(|error| match error {
        cpu_image::Error::WrongArchitecture { .. } => Error::new(status::WRONG_ARCHITECTURE, error),
        _ => Error::new(status::INVALID_IMAGE, error),
    })
}

impl Modules for Device {
    type Module = Module;

    unsafe fn load_module(&self, bytes: &[u8]) -> Result<Module> {
        let image = parse(bytes)?;
        let failed = |error| Error::new(status::FAILED, format!("cannot copy the image: {error}"));
        let file = private_copy(bytes, &image).map_err(failed)?;
        let path = unused_path(&file).map_err(failed)?;
        // SAFETY: the caller accepts that the image's code runs.
        let library = unsafe { Library::open(&path, binding(&image)) }.map_err(|why| {
            Error::new(status::INVALID_IMAGE, format!("cannot load the image: {why}"))
        })?;

        let base = library.base();
        let symbols = image.symbols.iter().map(|symbol| {
            let address = base.wrapping_add(symbol.offset as usize);
            (
                symbol.name.into(),
                Symbol { address, size: symbol.size, is_function: symbol.is_function },
            )
        });
        Ok(Module { kind: image.kind, symbols: symbols.collect(), _library: library, _file: file })
    }

    fn find_global(&self, module: &Module, name: &CStr) -> Result<(u64, u64)> {
        match module.symbol(name) {
            Some(Symbol { address, size, is_function: false }) => Ok((address as u64, size)),
            _ => Err(Error::new(status::NOT_FOUND, format!("the module has no global {name:?}"))),
        }
    }
}

fn private_copy(bytes: &[u8], image: &CpuImage<'_>) -> io::Result<File> {
    // SAFETY: the name is terminated.
    let mut file = match unsafe { libc::memfd_create(c"tenon-image".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and nobody else's.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    file.write_all(bytes)?;
    // g++ makes inline and template variables unique, which every load would share.
    for offset in image.symbols.iter().filter_map(|symbol| symbol.unique_at) {
        file.write_all_at(&[cpu_image::WEAK_VARIABLE], offset as u64)?;
    }
    Ok(file)
}

/// A path to the file under which nothing is loaded. `dlopen` caches by path, and an image that
/// could not be unloaded keeps its path after its descriptor has gone to another.
fn unused_path(file: &File) -> io::Result<CString> {
    // Not `/proc/self` itself, which a debugger would take for its own.
    let folder = format!("/proc/{}/fd/", fs::read_link("/proc/self")?.display());
    let path = |detour: &str| CString::new(format!("{folder}{detour}{}", file.as_raw_fd()));
    let plain = path("")?;
    // SAFETY: with `RTLD_NOLOAD` no code runs.
    if unsafe { Library::open(&plain, libc::RTLD_NOLOAD) }.is_err() {
        return Ok(plain);
    }
    // No mapped file has the same inode, so spell it out in steps that lead nowhere.
    let inode = format!("{:b}", file.metadata()?.ino());
    Ok(path(&inode.replace('0', "/").replace('1', "./"))?)
}

/// Makes the image use its own globals, even where the program exports some of the same names.
fn binding(image: &CpuImage<'_>) -> c_int {
    // The sanitizers' runtimes end a process that asks for `RTLD_DEEPBIND`.
    // SAFETY: the name is terminated.
    let sanitized = || unsafe {
        !libc::dlsym(libc::RTLD_DEFAULT, c"__sanitizer_set_report_path".as_ptr()).is_null()
    };
    if image.symbolic || sanitized() { 0 } else { libc::RTLD_DEEPBIND }
}

#[derive(Debug)]
struct Library(NonNull<c_void>);

// SAFETY: any thread may use or close a handle from `dlopen`.
unsafe impl Send for Library {}
// SAFETY: as for `Send`.
unsafe impl Sync for Library {}

impl Library {
    /// # Safety
    ///
    /// Runs the library's constructors.
    unsafe fn open(path: &CStr, flags: c_int) -> Result<Self, String> {
        // SAFETY: the path is terminated, and `dlerror`'s text is this thread's own.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL | flags);
            NonNull::new(handle).map(Self).ok_or_else(|| match libc::dlerror() {
                why if why.is_null() => String::new(),
                why => CStr::from_ptr(why).to_string_lossy().into_owned(),
            })
        }
    }

    /// What the loader added to the addresses in the file.
    fn base(&self) -> usize {
        let mut map: *const usize = std::ptr::null();
        // SAFETY: this request cannot fail for a live handle, and `l_addr` begins a `link_map`.
        unsafe {
            libc::dlinfo(self.0.as_ptr(), libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            *map
        }
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and its module is no longer used.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}
