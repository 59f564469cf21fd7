//! Copies and fills.

use core::ffi::c_void;

use tenon_abi::extension::StridedDesc;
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

    /// Copies between any two devices, also of different plugins. The stream is null or of either
    /// device, and the copy is ordered on that stream alone. With one device twice, it is
    /// `tenon_copy_on_device`.
    ///
    /// Without `PEER_COPY`, and between plugins, it waits for the stream and copies through the
    /// host before it returns.
    pub fn tenon_copy_peer(
        stream: *mut Stream,
        to_device: *mut Device,
        to: u64,
        from_device: *mut Device,
        from: u64,
        length: u64,
        error: *mut Error,
    ) -> Status;

    /// Copies rows and slices to, from or within a device. The pitch of an axis whose extent is 1
    /// is ignored. A byte that would be both read and written gives `INVALID_ARGUMENT`.
    ///
    /// Without `STRIDED_COPY` each row is a copy of its own, so a failure may leave some queued.
    pub fn tenon_copy_strided(
        device: *mut Device,
        stream: *mut Stream,
        desc: *const StridedDesc,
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

    /// Fills a range with copies of a pattern of any length, which is captured before the call
    /// returns. An empty pattern, or a `length` that is no multiple of it, gives `INVALID_ARGUMENT`.
    ///
    /// Without `PATTERN_FILL` it may wait for the stream.
    pub fn tenon_fill_pattern(
        device: *mut Device,
        stream: *mut Stream,
        to: u64,
        pattern: *const c_void,
        pattern_length: u64,
        length: u64,
        error: *mut Error,
    ) -> Status;
}
