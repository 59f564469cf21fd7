//! A descriptor that keeps out of the application's way.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::FromRawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;

/// It is never 0, 1 or 2, and is closed only if it still refers to the same file: an image's
/// constructor may have closed it, and opened another file under its number.
pub(super) struct Descriptor {
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

impl Descriptor {
    /// Makes a call that opens a descriptor, while no standard descriptor is free. Moving it
    /// afterwards would be too late: another thread may be writing to a closed standard output.
    ///
    /// # Safety
    ///
    /// `open` sets `errno` and gives -1, or gives a new descriptor that nothing else owns.
    pub(super) unsafe fn open(open: impl FnOnce() -> c_int) -> io::Result<Self> {
        // One thread's placeholders must not go while another relies on them.
        static TURN: Mutex<()> = Mutex::new(());
        let opened = tenon_fork::without_fork(|| {
            let _turn = TURN.lock();
            let _placeholders = [0, 1, 2].map(Placeholder::if_closed);
            Some(open()).filter(|&opened| opened >= 0).ok_or_else(io::Error::last_os_error)
        })?;
        // SAFETY: the caller vouches for it.
        let file = unsafe { File::from_raw_fd(opened) };
        Ok(Self { identity: identity(&file)?, file: ManuallyDrop::new(file) })
    }

    pub(super) fn inode(&self) -> u64 {
        self.identity.1
    }
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|it| (it.dev(), it.ino()))
}

impl Deref for Descriptor {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if identity(&self.file).is_ok_and(|now| now == self.identity) {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

/// Occupies a closed standard descriptor. Reading or writing it fails just as if it were closed.
struct Placeholder(c_int);

impl Placeholder {
    /// All lower descriptors are open, so a new one gets this number.
    fn if_closed(standard: c_int) -> Option<Self> {
        // SAFETY: the request changes nothing, and the path is terminated.
        unsafe {
            let is_closed = libc::fcntl(standard, libc::F_GETFD) == -1;
            is_closed.then(|| Self(libc::open(c"/".as_ptr(), libc::O_PATH | libc::O_CLOEXEC)))
        }
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        // SAFETY: it is closed only if it was opened, and the application has not replaced it.
        unsafe {
            let flags = libc::fcntl(self.0, libc::F_GETFL);
            if flags != -1 && flags & libc::O_PATH != 0 {
                libc::close(self.0);
            }
        }
    }
}
