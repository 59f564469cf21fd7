//! The host memory behind allocations.
//!
//! Every device file is one sparse file in memory, and each allocation has a range of it. So the
//! program's own `mmap` of an offset that the driver gave it needs no help.

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, ptr};

use libc::{MAP_ANONYMOUS, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE};

/// ROCr takes a doorbell's place in its page from the low bits of an offset.
const ALIGNMENT: u64 = 1 << 16;

pub struct DeviceFile {
    file: File,
    used: AtomicU64,
}

impl DeviceFile {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the name ends in a zero.
        let fd = unsafe { libc::memfd_create(c"emulated-gfx1100".as_ptr(), libc::MFD_CLOEXEC) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new.
        let file = unsafe { File::from_raw_fd(fd) };
        file.set_len(1 << 60)?;
        Ok(Self { file, used: AtomicU64::new(ALIGNMENT) })
    }

    pub fn open(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// The offset of a range that has never been used.
    pub fn reserve(&self, size: u64) -> u64 {
        self.used.fetch_add(size.next_multiple_of(ALIGNMENT), Ordering::Relaxed)
    }
}

/// The emulator's own mapping of an allocation.
pub struct Storage {
    pub host: usize,
    size: usize,
}

impl Storage {
    /// Memory that the program reaches by mapping `offset`.
    pub fn shared(file: &DeviceFile, offset: u64, size: u64) -> io::Result<Self> {
        Self::map(size, MAP_SHARED, file.file.as_raw_fd(), offset)
    }

    /// Memory that the program cannot reach.
    pub fn private(size: u64) -> io::Result<Self> {
        Self::map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
    }

    fn map(size: u64, flags: c_int, fd: c_int, offset: u64) -> io::Result<Self> {
        let (size, protection) = (size as usize, PROT_READ | PROT_WRITE);
        // SAFETY: the system chooses the address, so nothing is replaced.
        let host = unsafe { libc::mmap(ptr::null_mut(), size, protection, flags, fd, offset as _) };
        if host == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the range is the new mapping.
        unsafe { libc::madvise(host, size, libc::MADV_DONTFORK) };
        Ok(Self { host: host as usize, size })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: the mapping is this object's. The advice frees its range of the file, if any.
        unsafe {
            libc::madvise(self.host as _, self.size, libc::MADV_REMOVE);
            libc::munmap(self.host as _, self.size);
        }
    }
}
