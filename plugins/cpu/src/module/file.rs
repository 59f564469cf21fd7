//! Copies an image into a file of its own, since `dlopen` takes only a path.
//!
//! `dlopen` gives back a library that is already loaded under the same path, even if the path now
//! leads to another file. So no two loads may have the same path, whoever makes them.

use std::ffi::CStr;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, process, ptr};

use tenon_formats::cpu_image::{CpuImage, WEAK_VARIABLE};
use tenon_sdk::{Error, Result, status};

use super::descriptor::Descriptor;
use super::path::CPath;
use crate::errors::no_memory;
use crate::settings::{MemoryChecker, Settings};

/// A copy of an image.
pub(super) struct ImageFile {
    path: CPath,
    place: Place,
    /// Whether `path` has the file's name yet, or is still that of its folder.
    is_named: bool,
}

enum Place {
    /// An anonymous file, and the folder in `/proc` through which its path leads.
    Memory { _file: Descriptor, _folder: Descriptor },
    /// A folder that was made for the file, and goes with it.
    Temporary,
    /// The user's folder. The file stays there if it was loaded.
    Kept { was_loaded: bool },
}

/// Writes the image into a new file.
trait Fill: Fn(&Descriptor) -> io::Result<()> + Copy {}
impl<F: Fn(&Descriptor) -> io::Result<()> + Copy> Fill for F {}

impl ImageFile {
    pub(super) fn create(bytes: &[u8], image: &CpuImage<'_>, settings: &Settings) -> Result<Self> {
        check_size_limit(bytes.len())?;
        let fill = |file: &Descriptor| fill(file, bytes, image);
        if let Some(folder) = &settings.image_folder {
            return Self::kept(folder, fill).map_err(|error| {
                let folder = folder.display();
                failure(&error, format_args!("in TENON_CPU_IMAGE_DIR ({folder}): {error}"))
            });
        }
        let in_memory = || Self::in_memory(c"/proc/thread-self", fill);
        let temporary = || Self::in_any_of(&settings.temporary_folders, fill);
        let for_tools = match settings.memory_checker {
            Some(MemoryChecker::Valgrind) => temporary().ok(),
            // This path outlasts the thread that loads the image.
            _ if settings.keep_images_open => Self::in_memory(c"/proc/self", fill).ok(),
            _ => None,
        };
        for_tools.map_or_else(in_memory, Ok).or_else(|first| {
            temporary().map_err(|second| {
                let folder = settings.temporary_folders[0].display();
                let advice = "set TMPDIR to a writable folder that is not mounted noexec";
                failure(
                    &second,
                    format_args!("through /proc ({first}), or in {folder} ({second}); {advice}"),
                )
            })
        })
    }

    pub(super) fn path(&self) -> &CStr {
        self.path.as_c_str()
    }

    pub(super) fn was_loaded(&mut self) {
        if let Place::Kept { was_loaded } = &mut self.place {
            *was_loaded = true;
        }
    }

    fn in_memory(link: &CStr, fill: impl Fill) -> io::Result<Self> {
        let mut path = descriptor_folder(link)?;
        // SAFETY: the names are terminated, and each descriptor is new.
        let (file, folder) = unsafe {
            let flags = libc::O_PATH | libc::O_DIRECTORY | libc::O_CLOEXEC;
            (
                Descriptor::open(|| {
                    libc::memfd_create(c"tenon-image".as_ptr(), libc::MFD_CLOEXEC)
                })?,
                Descriptor::open(|| libc::open(path.as_ptr(), flags))?,
            )
        };
        // Debuggers and symbolizers open this path later, when the numbers may be the application's
        // pipes. `fd/FOLDER/FILE` then leads nowhere, where `fd/FILE` would read from such a pipe.
        write!(path, "/{}/", folder.as_raw_fd())?;
        // Descriptor numbers recur, and the inodes of mapped files do not. So the inode's bits are
        // written as `./` and `/`, which make the path unique without changing where it leads.
        for bit in 0..u64::BITS - file.inode().leading_zeros() {
            path.write_all(if file.inode() >> bit & 1 == 1 { b"./" } else { b"/" })?;
        }
        write!(path, "{}", file.as_raw_fd())?;
        // A sandbox may refuse the path, and `dlopen` would not tell that from a bad image.
        // SAFETY: the path is terminated, and the descriptor is new.
        unsafe {
            Descriptor::open(|| libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC))
        }?;
        fill(&file)?;
        Ok(Self { path, place: Place::Memory { _file: file, _folder: folder }, is_named: true })
    }

    /// Gives the first folder's error if all fail.
    fn in_any_of(folders: &[PathBuf], fill: impl Fill) -> io::Result<Self> {
        Self::temporary(&folders[0], fill).or_else(|error| {
            folders[1..].iter().find_map(|folder| Self::temporary(folder, fill).ok()).ok_or(error)
        })
    }

    /// The file gets a private folder, since an image may look for libraries beside itself.
    fn temporary(parent: &Path, fill: impl Fill) -> io::Result<Self> {
        let mut path = loadable(parent)?;
        path.write_all(b"/tenon-XXXXXX")?;
        // SAFETY: the template is terminated.
        if unsafe { libc::mkdtemp(path.as_mut_ptr()) }.is_null() {
            return Err(io::Error::last_os_error());
        }
        Self { path, place: Place::Temporary, is_named: false }.create_in_folder(fill)
    }

    fn kept(folder: &Path, fill: impl Fill) -> io::Result<Self> {
        let path = loadable(folder)?;
        fs::create_dir_all(folder)?;
        let place = Place::Kept { was_loaded: false };
        Self { path, place, is_named: false }.create_in_folder(fill)
    }

    fn create_in_folder(mut self, fill: impl Fill) -> io::Result<Self> {
        // The random part alone could recur, once an earlier file has been removed.
        static COUNT: AtomicU64 = AtomicU64::new(0);
        self.path.write_all(b"/")?;
        self.is_named = true;
        write!(
            self.path,
            "tenon-image-{}-{}-XXXXXX.so",
            process::id(),
            COUNT.fetch_add(1, Relaxed)
        )?;
        // SAFETY: the template is terminated and has a suffix of 3 bytes. The descriptor is new.
        fill(&unsafe {
            Descriptor::open(|| libc::mkostemps(self.path.as_mut_ptr(), 3, libc::O_CLOEXEC))
        }?)?;
        Ok(self)
    }
}

impl Drop for ImageFile {
    fn drop(&mut self) {
        if matches!(self.place, Place::Memory { .. } | Place::Kept { was_loaded: true }) {
            return;
        }
        if self.is_named {
            // SAFETY: the path is terminated.
            unsafe { libc::unlink(self.path.as_ptr()) };
            self.path.pop();
        }
        if matches!(self.place, Place::Temporary) {
            // SAFETY: the path is terminated.
            unsafe { libc::rmdir(self.path.as_ptr()) };
        }
    }
}

fn failure(error: &io::Error, places: std::fmt::Arguments<'_>) -> Error {
    if error.kind() == io::ErrorKind::OutOfMemory {
        return no_memory("a copy of the image");
    }
    Error::new(status::FAILED, format_args!("cannot make an executable copy of the image {places}"))
}

/// `LINK/fd` with the link resolved, since a debugger would resolve it to its own process. Under
/// `/proc/self`, the folder is empty once the main thread has ended.
fn descriptor_folder(link: &CStr) -> io::Result<CPath> {
    let mut target = [0u8; 64];
    // SAFETY: the path is terminated, and the buffer is as long as stated.
    let length = unsafe { libc::readlink(link.as_ptr(), target.as_mut_ptr().cast(), target.len()) };
    let length = usize::try_from(length).map_err(|_| io::Error::last_os_error())?;
    let mut path = CPath::new(b"/proc/")?;
    path.write_all(&target[..length])?;
    path.write_all(b"/fd").map(|()| path)
}

/// A folder's path, unless `dlopen` would expand a variable in it and so open another file.
fn loadable(folder: &Path) -> io::Result<CPath> {
    let folder = folder.as_os_str().as_bytes();
    let variables: [&[u8]; 4] = [b"{", b"ORIGIN", b"LIB", b"PLATFORM"];
    let mut after_dollars = folder.split(|&byte| byte == b'$').skip(1);
    if after_dollars.any(|rest| variables.iter().any(|name| rest.starts_with(name))) {
        return Err(io::Error::other("the dynamic loader would expand the `$` in its path"));
    }
    CPath::new(folder)
}

/// Writing past the limit would end the process with `SIGXFSZ`, even to a file in memory.
fn check_size_limit(length: usize) -> Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the struct is whole.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    match limit.rlim_cur {
        limit if limit < length as u64 => Err(Error::new(
            status::FAILED,
            format_args!("the image has {length} bytes, and `ulimit -f` allows files of {limit}"),
        )),
        _ => Ok(()),
    }
}

/// Writes the image, unless the system would refuse to run code from this file.
fn fill(file: &Descriptor, bytes: &[u8], image: &CpuImage<'_>) -> io::Result<()> {
    let access = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: the mapping is new, and is removed unused.
    unsafe {
        match libc::mmap(ptr::null_mut(), 1, access, libc::MAP_PRIVATE, file.as_raw_fd(), 0) {
            libc::MAP_FAILED => return Err(io::Error::last_os_error()),
            mapping => libc::munmap(mapping, 1),
        };
    }
    file.write_all_at(bytes, 0)?;
    // g++ makes inline and template variables unique, which every load would share.
    for offset in image.symbols.iter().filter_map(|symbol| symbol.unique_at) {
        file.write_all_at(&[WEAK_VARIABLE], offset as u64)?;
    }
    Ok(())
}
