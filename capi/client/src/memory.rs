//! Memory, copies and fills.
//!
//! The runtime checks the device's ranges. On a stream, what the work uses must last until it has
//! finished.

use std::ffi::c_void;
use std::ptr::null_mut;

use tenon_abi::status;
use tenon_capi_sys as sys;

use crate::{Device, Result, Stream, call, call_for};

/// An allocation, a global, or other memory that the runtime knows.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// One of `MEMORY_*`.
    pub kind: u32,
    /// The address of its first byte.
    pub start: u64,
    /// Its size in bytes.
    pub length: u64,
}

impl Device {
    /// Allocates memory of a `MEMORY_*` kind, and gives its address.
    pub fn allocate(self, kind: u32, length: usize) -> Result<u64> {
        // SAFETY: the output is writable.
        call_for(|address, error| unsafe {
            sys::tenon_memory_alloc(self.0, kind, length as u64, 0, address, error)
        })
    }

    /// Frees an allocation.
    ///
    /// # Safety
    /// Nothing uses it any more.
    pub unsafe fn free(self, address: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        call(|error| unsafe { sys::tenon_memory_free(self.0, address, error) })
    }

    /// The device's range that holds all of these bytes, if there is one.
    pub fn find(self, address: u64, length: usize) -> Option<Range> {
        let (mut kind, mut start, mut size) = (0, 0, 0);
        // SAFETY: each output is writable.
        let status = unsafe {
            sys::tenon_memory_find(self.0, address, &mut kind, &mut start, &mut size, null_mut())
        };
        let holds = status == status::OK && length as u64 <= start + size - address;
        holds.then_some(Range { kind, start, length: size })
    }

    /// Copies from the host.
    ///
    /// # Safety
    /// The host's range is readable until the work has finished.
    #[inline]
    pub unsafe fn upload(
        self,
        stream: Stream,
        to: u64,
        from: *const c_void,
        length: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        call(|error| unsafe {
            sys::tenon_copy_to_device(self.0, stream.0, to, from, length as u64, error)
        })
    }

    /// Copies to the host.
    ///
    /// # Safety
    /// The host's range is writable until the work has finished.
    #[inline]
    pub unsafe fn download(
        self,
        stream: Stream,
        to: *mut c_void,
        from: u64,
        length: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        call(|error| unsafe {
            sys::tenon_copy_to_host(self.0, stream.0, to, from, length as u64, error)
        })
    }

    /// Copies between two ranges of the device that do not overlap.
    #[inline]
    pub fn copy_within(self, stream: Stream, to: u64, from: u64, length: usize) -> Result<()> {
        // SAFETY: the runtime checks both ranges.
        call(|error| unsafe {
            sys::tenon_copy_on_device(self.0, stream.0, to, from, length as u64, error)
        })
    }

    /// Sets each byte of a range.
    pub fn fill(self, stream: Stream, to: u64, value: u8, length: usize) -> Result<()> {
        // SAFETY: the runtime checks the range.
        call(|error| unsafe { sys::tenon_fill(self.0, stream.0, to, value, length as u64, error) })
    }

    /// Fills a range with copies of a pattern.
    pub fn fill_pattern(
        self,
        stream: Stream,
        to: u64,
        pattern: &[u8],
        length: usize,
    ) -> Result<()> {
        let (start, size) = (pattern.as_ptr().cast(), pattern.len() as u64);
        // SAFETY: the pattern is readable, and the runtime checks the range.
        call(|error| unsafe {
            sys::tenon_fill_pattern(self.0, stream.0, to, start, size, length as u64, error)
        })
    }

    /// Copies to this device from another. The stream is of either.
    pub fn copy_peer(
        self,
        stream: Stream,
        to: u64,
        (peer, from): (Self, u64),
        length: usize,
    ) -> Result<()> {
        // SAFETY: the runtime checks both ranges.
        call(|error| unsafe {
            sys::tenon_copy_peer(stream.0, self.0, to, peer.0, from, length as u64, error)
        })
    }

    /// Pins host memory.
    ///
    /// # Safety
    /// The range is readable and writable until it is unregistered.
    pub unsafe fn register_host(self, start: *mut c_void, length: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        call(|error| unsafe { sys::tenon_host_register(self.0, start, length as u64, 0, error) })
    }

    /// Ends a registration.
    ///
    /// # Safety
    /// No unfinished work uses the range.
    pub unsafe fn unregister_host(self, start: *mut c_void) -> Result<()> {
        // SAFETY: the caller's promise.
        call(|error| unsafe { sys::tenon_host_unregister(self.0, start, error) })
    }

    /// The address by which kernels reach pinned, registered or managed memory.
    pub fn address_of(self, host: u64) -> Result<u64> {
        // SAFETY: the runtime only looks the pointer up, and the output is writable.
        call_for(|address, error| unsafe {
            sys::tenon_host_device_address(self.0, host as _, address, error)
        })
    }
}
