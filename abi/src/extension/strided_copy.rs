//! The `strided-copy/1` extension.

use core::ffi::CStr;

use crate::{Device, Error, Status, Stream};

/// The name under which a plugin's `get_extension` gives [`StridedCopy`].
pub const STRIDED_COPY: &CStr = c"strided-copy/1";

/// From host memory, pinned or not, to device memory or a global.
pub const COPY_TO_DEVICE: u32 = 1;
/// From device memory or a global to host memory, pinned or not.
pub const COPY_TO_HOST: u32 = 2;
/// Between device memory or globals.
pub const COPY_ON_DEVICE: u32 = 3;

/// A copy in two or three dimensions. Byte `x` of row `y` of slice `z` goes to
/// `to + x + y * to_pitch[0] + z * to_pitch[1]`, from the like place after `from`.
///
/// On each side a row fits in `pitch[0]`, and `pitch[0] * extent[1]` is at most `pitch[1]`, also
/// when there is only one row or slice. No byte is both read and written.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct StridedDesc {
    /// The size of this struct in bytes.
    pub size: u32,
    /// None is defined; any bit gives `UNSUPPORTED`.
    pub flags: u32,
    /// One of `COPY_*`; any other gives `UNSUPPORTED`.
    pub direction: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
    /// The first byte to write: a device address, or a host pointer as an integer.
    pub to: u64,
    /// The first byte to read: a device address, or a host pointer as an integer.
    pub from: u64,
    /// The bytes in a row, the rows in a slice, and the slices.
    pub extent: [u64; 3],
    /// The bytes from one row of the destination to the next, and from one slice to the next.
    pub to_pitch: [u64; 2],
    /// The bytes from one row of the source to the next, and from one slice to the next.
    pub from_pitch: [u64; 2],
}

/// The table of the `strided-copy/1` extension, which copies in two and three dimensions.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct StridedCopy {
    /// The size of this struct in bytes.
    pub size: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
    /// Copies the rows that `*desc` describes, at any alignment and any pitch, and touches nothing
    /// between them (STRIDED-01). The memory stays borrowed until the work has finished. An extent
    /// of 0 succeeds whatever the addresses and pitches are (STRIDED-02).
    ///
    /// A failure leaves the stream usable. If the plugin has split the copy, the part that it had
    /// queued still runs. Any thread.
    pub copy_strided: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            desc: *const StridedDesc,
            error: *mut Error,
        ) -> Status,
    >,
}
