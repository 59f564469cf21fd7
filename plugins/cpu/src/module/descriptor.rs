//! A descriptor that keeps out of the application's way.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::FromRawFd;
use std::os::unix::fs::MetadataExt;

/// It is never 0, 1 or 2, and is closed only if it still refers to the same file: an image's
/// constructor may have closed it, and opened another file under its number.
pub(super) struct Descriptor {
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

impl Descriptor {
    /// Takes the result of a call that opens a descriptor, or else that call's error.
    ///
    /// # Safety
    ///
    /// `opened` is negative, or a new descriptor that nothing else owns.
    pub(super) unsafe fn adopt(opened: c_int) -> io::Result<Self> {
        if opened < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the caller vouches for it.
        let file = unsafe { File::from_raw_fd(opened) };
        if opened <= libc::STDERR_FILENO {
            // SAFETY: the copy is new. Dropping `file` then frees the standard descriptor.
            return unsafe { Self::adopt(libc::fcntl(opened, libc::F_DUPFD_CLOEXEC, 3)) };
        }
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
