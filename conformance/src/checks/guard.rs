//! Memory that ends at an inaccessible page, so that to go one byte past it is to crash.

use std::{io, ptr, slice};

use tenon_abi::Growable;

use crate::check::{Checked, Stop};

/// It is never unmapped, so a plugin that keeps a pointer to it crashes only after `revoke`.
pub(super) struct Guarded {
    pages: *mut u8,
    usable: usize,
    length: usize,
}

impl Guarded {
    pub fn bytes(bytes: &[u8]) -> Checked<Self> {
        // SAFETY: it only reads a setting.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let usable = bytes.len().next_multiple_of(page);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the mapping is new, and the protection changes only within it.
        let pages = unsafe {
            let pages = libc::mmap(ptr::null_mut(), usable + page, libc::PROT_NONE, flags, -1, 0);
            let open = libc::PROT_READ | libc::PROT_WRITE;
            // qemu-user refuses to protect no bytes.
            if pages == libc::MAP_FAILED || usable > 0 && libc::mprotect(pages, usable, open) != 0 {
                return Err(Stop::broken(
                    "the kit to map a guard page",
                    io::Error::last_os_error(),
                ));
            }
            pages
        };
        let mut guarded = Self { pages: pages.cast(), usable, length: bytes.len() };
        guarded.as_mut_slice().copy_from_slice(bytes);
        Ok(guarded)
    }

    /// A struct as a host would have it whose version of it has `size` bytes, a multiple of 8.
    pub fn sized<T: Growable>(value: &T, size: u32) -> Checked<Self> {
        // SAFETY: the ABI's structs have no padding.
        let bytes = unsafe { slice::from_raw_parts(ptr::from_ref(value).cast(), size_of::<T>()) };
        let mut bytes = bytes.to_vec();
        bytes.resize(size as usize, 0);
        bytes[..4].copy_from_slice(&size.to_le_bytes());
        Self::bytes(&bytes)
    }

    pub fn pointer<T>(&self) -> *mut T {
        self.pages.wrapping_add(self.usable - self.length).cast()
    }

    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: these bytes are mapped and writable until `revoke`, which consumes `self`.
        unsafe { slice::from_raw_parts_mut(self.pointer(), self.length) }
    }

    /// The `size` that a struct states now, and its fields as far as they are there.
    pub fn read<T: Growable>(mut self) -> (u32, T) {
        let (bytes, mut value) = (self.as_mut_slice(), T::default());
        let common = bytes.len().min(size_of::<T>());
        // SAFETY: `common` is within both, and any bytes are a valid value of an ABI struct.
        unsafe { (&raw mut value).cast::<u8>().copy_from(bytes.as_ptr(), common) };
        (u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]), value)
    }

    /// Makes all of it inaccessible.
    pub fn revoke(self) {
        // SAFETY: the pages are this value's own.
        unsafe { libc::mprotect(self.pages.cast(), self.usable, libc::PROT_NONE) };
    }
}
