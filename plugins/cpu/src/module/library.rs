//! An image that the dynamic loader has opened.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::NonNull;

use tenon_fork::without_fork;
use tenon_sdk::{Error, Result, status};

/// `dlopen` has no error codes. These are glibc's words for a want of memory or address space.
const OUT_OF_MEMORY: [&str; 4] =
    ["out of memory", "Cannot allocate memory", "failed to map segment", "cannot map zero-fill"];

#[derive(Debug)]
pub(super) struct Library(NonNull<c_void>);

// SAFETY: any thread may use or close a handle from `dlopen`.
unsafe impl Send for Library {}
// SAFETY: as for `Send`.
unsafe impl Sync for Library {}

impl Library {
    /// # Safety
    ///
    /// Runs the constructors of the image.
    pub(super) unsafe fn open(path: &CStr, binding: c_int) -> Result<Self> {
        let flags = libc::RTLD_NOW | libc::RTLD_LOCAL | binding;
        // SAFETY: the path is terminated, and the caller accepts the constructors.
        let handle = without_fork(|| unsafe { libc::dlopen(path.as_ptr(), flags) });
        NonNull::new(handle).map(Self).ok_or_else(|| last_error(path))
    }

    /// What the loader added to the addresses in the file.
    pub(super) fn base(&self) -> usize {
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
        without_fork(|| unsafe { libc::dlclose(self.0.as_ptr()) });
    }
}

/// Why this thread could not open `path`, without that path, which means nothing to a user.
fn last_error(path: &CStr) -> Error {
    // SAFETY: the text is this thread's own, and lasts until its next call to the loader.
    let why = unsafe { libc::dlerror().as_ref().map(|why| CStr::from_ptr(why).to_bytes()) };
    let why = why.unwrap_or_default();
    let why =
        why.strip_prefix(path.to_bytes()).and_then(|it| it.strip_prefix(b": ")).unwrap_or(why);
    let why = String::from_utf8_lossy(why);
    let lacks_memory = OUT_OF_MEMORY.iter().any(|words| why.contains(words));
    let status = if lacks_memory { status::OUT_OF_MEMORY } else { status::INVALID_IMAGE };
    Error::new(status, format_args!("cannot load the image: {why}"))
}
