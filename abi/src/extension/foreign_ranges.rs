//! The host's `foreign-ranges/1` extension.

use core::ffi::{CStr, c_void};

use crate::{Device, Error, Status};

/// The name under which the host's `get_extension` gives [`ForeignRanges`].
pub const FOREIGN_RANGES: &CStr = c"foreign-ranges/1";

/// The table of the host's `foreign-ranges/1` extension. With it, an extension of the plugin's own
/// tells the host of device memory that it has allocated, so that the host accepts it in copies,
/// fills and launches.
///
/// `context` is that of `Services`, and `device` is the plugin's own handle.
/// Neither slot calls back into the plugin.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct ForeignRanges {
    /// The size of this struct in bytes.
    pub size: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
    /// Tells the host of a range, until `range_remove` or `device_close`. The host never frees it.
    ///
    /// A device without `CAP_FOREIGN_RANGES` gives `UNSUPPORTED`. A range that is empty, starts at
    /// 0, wraps around or overlaps one that the host knows gives `INVALID_ARGUMENT`, as does a
    /// device that is not open. A failure changes nothing. Any thread.
    pub range_add: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: *mut Device,
            address: u64,
            length: u64,
            error: *mut Error,
        ) -> Status,
    >,
    /// Withdraws the range that starts at `address`, which no unfinished work uses.
    ///
    /// Any other address gives `INVALID_ARGUMENT`. A failure changes nothing. Any thread.
    pub range_remove: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            device: *mut Device,
            address: u64,
            error: *mut Error,
        ) -> Status,
    >,
}
