//! Copies and fills.

use core::ffi::c_void;

use tenon_abi::{Device, Error, Status, Stream};

unsafe extern "C" {
    /// Copies from host memory, which stays unchanged until the work has finished, to a range of
    /// one allocation or global.
    pub fn tenon_copy_to_device(
        device: *mut Device,
        stream: *mut Stream,
        to: u64,
        from: *const c_void,
        length: u64,
        error: *mut Error,
    ) -> Status;

    /// Copies from a range of one allocation or global to host memory.
    pub fn tenon_copy_to_host(
        device: *mut Device,
        stream: *mut Stream,
        to: *mut c_void,
        from: u64,
        length: u64,
        error: *mut Error,
    ) -> Status;

    /// Copies between two ranges of one device. Ranges that overlap give `INVALID_ARGUMENT`.
    pub fn tenon_copy_on_device(
        device: *mut Device,
        stream: *mut Stream,
        to: u64,
        from: u64,
        length: u64,
        error: *mut Error,
    ) -> Status;

    /// Sets each byte of a range of one allocation or global to `value`.
    pub fn tenon_fill(
        device: *mut Device,
        stream: *mut Stream,
        to: u64,
        value: u8,
        length: u64,
        error: *mut Error,
    ) -> Status;
}
