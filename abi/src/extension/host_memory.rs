//! The `host-memory/1` extension.

use core::ffi::{CStr, c_void};

use crate::{Device, Error, Status};

/// The name under which a plugin's `get_extension` gives [`HostMemory`].
pub const HOST_MEMORY: &CStr = c"host-memory/1";

/// The table of the `host-memory/1` extension, which pins memory that the host already has, and
/// lets the device address pinned memory.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct HostMemory {
    /// The size of this struct in bytes.
    pub size: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
    /// Pins a range of readable and writable host memory, at any alignment, and leaves its bytes as
    /// they are (PIN-01). The host ends that with `host_unregister`, or `device_close` does. No
    /// flag is defined.
    ///
    /// The range is not empty, and overlaps none that this device has registered or allocated,
    /// though it may share a page with one. The same range may be registered with several devices
    /// of the instance (PIN-03). Memory that the driver has pinned in any other way may give
    /// `INVALID_ARGUMENT`. A failure changes nothing. Any thread.
    pub host_register: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            start: *mut c_void,
            length: u64,
            flags: u32,
            error: *mut Error,
        ) -> Status,
    >,
    /// Ends the registration that begins at `start`, which no unfinished work uses. It may wait for
    /// the device's other work.
    ///
    /// The range is unregistered afterwards, also on failure. Any thread.
    pub host_unregister: Option<
        unsafe extern "C" fn(device: *mut Device, start: *mut c_void, error: *mut Error) -> Status,
    >,
    /// Gives the device's address for a byte of its pinned or registered memory, which need not
    /// equal the host's. It allows arithmetic within that range, and serves in kernels, copies and
    /// fills as device memory does, until the range is freed or unregistered (PIN-02).
    ///
    /// A failure changes nothing. Any thread.
    pub device_address: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            host: *const c_void,
            address: *mut u64,
            error: *mut Error,
        ) -> Status,
    >,
}
