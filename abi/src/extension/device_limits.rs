//! The `device-limits/1` extension.

use core::ffi::CStr;

use crate::{Device, Error, Status};

/// The name under which a plugin's `get_extension` gives [`DeviceLimits`].
pub const DEVICE_LIMITS: &CStr = c"device-limits/1";

/// The bytes of stack for each thread of a kernel.
pub const LIMIT_STACK_SIZE: u32 = 1;
/// The bytes of the heap behind a kernel's `malloc`.
pub const LIMIT_HEAP_SIZE: u32 = 2;

/// The table of the `device-limits/1` extension, which sizes what a driver reserves for kernels.
///
/// A limit that is unknown, or that the driver lacks, gives `UNSUPPORTED` from both slots
/// (LIMIT-01). A driver may share its limits among all who have the device open.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct DeviceLimits {
    /// The size of this struct in bytes.
    pub size: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
    /// Gives the value of a `LIMIT_*`.
    ///
    /// A failure changes nothing. Any thread.
    pub limit_get: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            limit: u32,
            value: *mut u64,
            error: *mut Error,
        ) -> Status,
    >,
    /// Makes a `LIMIT_*` at least `value` for later launches (LIMIT-02). It may wait for the
    /// device's work.
    ///
    /// The driver may refuse, as when the value is too large or a kernel has already used the heap.
    /// The old value then stands. Any thread.
    pub limit_set: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            limit: u32,
            value: u64,
            error: *mut Error,
        ) -> Status,
    >,
}
