//! Shared memory that carries one text from a forked child to its parent.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, ptr};

const CAPACITY: usize = 1 << 20;

#[repr(C)]
struct Shared {
    /// Zero until the text is whole.
    length: AtomicUsize,
    text: [u8; CAPACITY],
}

/// It is never unmapped: a process has one, for all of its life.
pub(super) struct Mailbox(*mut Shared);

impl Mailbox {
    pub fn new() -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping overlaps nothing.
        let at = unsafe { libc::mmap(ptr::null_mut(), size_of::<Shared>(), access, flags, -1, 0) };
        if at == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(Self(at.cast())) }
    }

    /// Leaves `text`, or as much of it as fits.
    pub fn post(&self, text: &str) {
        let length = text.len().min(CAPACITY);
        // SAFETY: the mapping holds `CAPACITY` bytes of text, and the parent reads them only after
        // this process has ended.
        unsafe {
            ptr::copy_nonoverlapping(text.as_ptr(), (&raw mut (*self.0).text).cast(), length);
            (*self.0).length.store(length, Ordering::Release);
        }
    }

    /// Gives what the child left. Call it once the child has ended.
    pub fn collect(&self) -> Option<String> {
        // SAFETY: the mapping is live, any bytes are a valid `Shared`, and its writer is gone.
        let shared = unsafe { &*self.0 };
        let text = shared.text.get(..shared.length.load(Ordering::Acquire))?;
        String::from_utf8(text.to_vec()).ok().filter(|text| !text.is_empty())
    }
}
