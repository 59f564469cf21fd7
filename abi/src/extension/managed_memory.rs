//! The `managed-memory/1` extension.

use core::ffi::CStr;

use crate::{Device, Error, Status};

/// The name under which a plugin's `get_extension` gives [`ManagedMemory`].
pub const MANAGED_MEMORY: &CStr = c"managed-memory/1";

/// The table of the `managed-memory/1` extension, whose memory the host and the device both address.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct ManagedMemory {
    /// The size of this struct in bytes.
    pub size: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
    /// Allocates memory, not cleared, whose address is both a host pointer and a device address.
    /// The host may touch it whenever no unfinished work uses it (MANAGED-01), and ends it with
    /// `managed_free`, or `device_close` does. A length of 0 gives the address 0 (MANAGED-02). No
    /// flag is defined.
    ///
    /// After `OUT_OF_MEMORY` the device is still usable. Any thread.
    pub managed_alloc: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            length: u64,
            flags: u32,
            address: *mut u64,
            error: *mut Error,
        ) -> Status,
    >,
    /// Frees a managed allocation that no unfinished work uses. Freeing the address 0 succeeds. It
    /// may wait for the device's other work.
    ///
    /// The address is invalid afterwards, also on failure. Any thread.
    pub managed_free: Option<
        unsafe extern "C" fn(device: *mut Device, address: u64, error: *mut Error) -> Status,
    >,
}
