//! Opens a vendor's library, and tells a missing one from a broken one.

use std::ffi::{CStr, OsString, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::path::PathBuf;
use std::ptr;

use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
use tenon_sdk::{Error, Result, status};

use crate::thread_locals;

/// A vendor's library. It is never closed: drivers leave threads and exit handlers behind.
#[derive(Debug)]
pub struct Library {
    handle: ManuallyDrop<unix::Library>,
    /// Whether this thread found it not loaded yet, and so may have run its constructors.
    loaded_here: bool,
}

impl Library {
    /// Opens the first of the sonames that loads, trying each folder in turn. The empty folder
    /// stands for the dynamic loader's search path.
    ///
    /// One that the process has loaded already wins, so that the application's handles and the
    /// plugin's are of the same driver. Fails with `NO_DRIVER` if there is none, and `BAD_DRIVER` if
    /// there are only broken ones.
    ///
    /// # Safety
    ///
    /// Opening a library runs its constructors.
    pub unsafe fn open(sonames: &[&str], folders: &[PathBuf]) -> Result<Self> {
        let open = |path: PathBuf, flags| {
            // SAFETY: the caller accepts the constructors.
            let library = unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL | flags) };
            library.map(|it| Self { handle: ManuallyDrop::new(it), loaded_here: flags == 0 })
        };
        if let Some(loaded) = sonames.iter().find_map(|it| open(it.into(), libc::RTLD_NOLOAD).ok())
        {
            return Ok(loaded);
        }
        let mut broken = None;
        for folder in folders {
            let searched = folder.as_os_str().is_empty();
            for soname in sonames.iter().filter(|it| searched || folder.join(it).exists()) {
                match open(folder.join(soname), 0) {
                    Ok(library) => return Ok(library),
                    // The loader names a file that it found by its path, in any language.
                    Err(error) if error.to_string().starts_with(&format!("{soname}: ")) => {}
                    Err(error) => {
                        _ = broken.get_or_insert(format!("cannot load {soname}: {error}"))
                    }
                }
            }
        }
        Err(match broken {
            Some(message) => Error::new(status::BAD_DRIVER, message),
            None => {
                let sonames = sonames.join(" or ");
                Error::new(status::NO_DRIVER, format_args!("{sonames} is not installed"))
            }
        })
    }

    /// The libraries that the plugin was linked against.
    pub fn linked() -> Self {
        // SAFETY: the pseudo-handle is only ever passed to `dlsym`, and never closed.
        let handle = ManuallyDrop::new(unsafe { unix::Library::from_raw(libc::RTLD_DEFAULT) });
        Self { handle, loaded_here: false }
    }

    /// The function with exactly this symbol, if there is one.
    ///
    /// # Safety
    ///
    /// `F` is the type of a pointer to that function.
    pub unsafe fn optional<F: Copy>(&self, symbol: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        unsafe { *self.handle.get::<Option<F>>(symbol.as_bytes()).ok()? }
    }

    /// The function with exactly this symbol, or `BAD_DRIVER`.
    ///
    /// # Safety
    ///
    /// As for [`optional`](Self::optional).
    pub unsafe fn required<F: Copy>(&self, symbol: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.optional(symbol) }.ok_or_else(|| {
            let message = format!("the driver's library lacks {symbol}: it is too old or broken");
            Error::new(status::BAD_DRIVER, message)
        })
    }

    /// For a library whose static destructors read thread-local objects that `exit` has already
    /// destroyed, on any thread but the one that loaded it. Just before those destructors run, the
    /// exiting thread's variables get the values that they have in a new thread.
    ///
    /// It does nothing if the application loaded the library, since that may use it later still.
    pub fn renew_thread_locals_at_exit(&self) {
        if self.loaded_here {
            // SAFETY: the copy is turned into its raw handle, so it closes nothing. The library
            // stays loaded.
            unsafe { thread_locals::renew_at_exit(ptr::read(&*self.handle).into_raw()) };
        }
    }

    /// The path of the file that defines a symbol, for telling one installation from another.
    pub fn file_of(&self, symbol: &str) -> Option<String> {
        let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
        // SAFETY: the address is not called, and `dladdr` fills `info` when it succeeds.
        unsafe {
            let address = self.optional::<unsafe extern "C" fn()>(symbol)?;
            let found = libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0;
            let path = info.assume_init().dli_fname;
            (found && !path.is_null()).then(|| CStr::from_ptr(path).to_string_lossy().into_owned())
        }
    }
}

/// An environment variable that is not empty, unless the process has privileges that whoever set
/// its environment may lack.
pub fn secure_env(name: &str) -> Option<OsString> {
    // SAFETY: `getauxval` only reads the auxiliary vector.
    let privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    std::env::var_os(name).filter(|value| !privileged && !value.is_empty())
}

/// The text that a driver wrote into a buffer, which need not be terminated or valid UTF-8.
pub fn c_text(buffer: &[u8]) -> String {
    let text = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}
