//! The `pattern-fill/1` extension.

use core::ffi::{CStr, c_void};

use crate::{Device, Error, Status, Stream};

/// The name under which a plugin's `get_extension` gives [`PatternFill`].
pub const PATTERN_FILL: &CStr = c"pattern-fill/1";

/// The table of the `pattern-fill/1` extension, which fills memory with a pattern of any length.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct PatternFill {
    /// The size of this struct in bytes.
    pub size: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
    /// Fills a range of device memory or a global, at any alignment, with copies of a pattern
    /// (FILL-01). The pattern is not empty, and is captured before the call returns (FILL-02).
    /// `length` is a multiple of `pattern_length`; a length of 0 succeeds whatever the address is.
    ///
    /// A failure leaves the stream usable. If the plugin has split the fill, the part that it had
    /// queued still runs. Any thread.
    pub fill_pattern: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            to: u64,
            pattern: *const c_void,
            pattern_length: u64,
            length: u64,
            error: *mut Error,
        ) -> Status,
    >,
}
