//! What a device implements for each standard extension. No length is 0.

use super::{Callback, Strided};
use crate::{Device, Result};

/// `host-memory/1`: pins memory that the host already has, and lets the device address it.
pub trait HostMemory: Device {
    /// Pins a range at any alignment. It overlaps none that this device has pinned, but the same
    /// range may be registered with several devices of the platform.
    ///
    /// # Safety
    ///
    /// The range is readable and writable until it is unregistered.
    unsafe fn register_host(&self, start: *mut u8, length: usize) -> Result<()>;

    /// Ends a registration. The SDK ends those that are left when the device closes.
    ///
    /// # Safety
    ///
    /// This very range is registered with this device, and no unfinished work uses it.
    unsafe fn unregister_host(&self, start: *mut u8, length: usize) -> Result<()>;

    /// The device's address for a byte of its pinned or registered memory. It serves in kernels,
    /// copies and fills as device memory does.
    fn device_address(&self, host: *const u8) -> Result<u64>;
}

/// `peer-copy/1`: copies between any two open devices of the platform.
pub trait PeerCopy: Device {
    /// Queues a copy. Each side is a device and an address on it; `self` is one of the two, and owns
    /// the stream. Give `DEVICE_LOST` only if `self` is lost, and `FAILED` if the other is.
    ///
    /// # Safety
    ///
    /// Both ranges are valid, and both devices open, until the work has finished.
    unsafe fn copy_peer(
        &self,
        stream: &Self::Stream,
        to: (&Self, u64),
        from: (&Self, u64),
        length: usize,
    ) -> Result<()>;
}

/// `host-callback/1`: calls a function in a stream's order.
pub trait HostCallback: Device {
    /// Has the callback run once, on any thread, after the stream's earlier work and before its
    /// later work. It counts as work until it returns. After a failure it must never run.
    ///
    /// # Safety
    ///
    /// The callback is sound to run once, at that point.
    unsafe fn enqueue_callback(&self, stream: &Self::Stream, callback: Callback) -> Result<()>;
}

/// `managed-memory/1`: memory that the host and the device both address.
pub trait ManagedMemory: Device {
    /// As [`Memory::allocate`](crate::Memory::allocate), for memory whose address is also a host
    /// pointer. The host touches it whenever no unfinished work uses it, also while kernels run.
    fn allocate_managed(&self, length: u64) -> Result<u64>;

    /// Frees an allocation. The SDK frees those that are left when the device closes.
    ///
    /// # Safety
    ///
    /// [`allocate_managed`](Self::allocate_managed) gave `address` for `length`. It is not yet
    /// freed, and no unfinished work uses it.
    unsafe fn free_managed(&self, address: u64, length: u64) -> Result<()>;
}

/// `strided-copy/1`: copies in two and three dimensions.
pub trait StridedCopy: Device {
    /// Queues a copy. For a pitch that the driver does not take, queue [`Strided::slices`] or
    /// [`Strided::rows`] one by one.
    ///
    /// # Safety
    ///
    /// Every row of both sides is valid until the work has finished.
    unsafe fn copy_strided(&self, stream: &Self::Stream, copy: &Strided) -> Result<()>;
}

/// `pattern-fill/1`: fills memory with a pattern of any length.
pub trait PatternFill: Device {
    /// Queues a fill at any alignment, and captures the pattern before it returns. `length` is a
    /// multiple of the pattern's.
    ///
    /// # Safety
    ///
    /// The range is valid until the work has finished.
    unsafe fn fill_pattern(
        &self,
        stream: &Self::Stream,
        to: u64,
        pattern: &[u8],
        length: usize,
    ) -> Result<()>;
}

/// Something that a driver reserves for kernels, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// The stack of each thread.
    StackSize,
    /// The heap behind a kernel's `malloc`.
    HeapSize,
}

/// `device-limits/1`: sizes what the driver reserves for kernels. For a limit that the driver
/// lacks, both methods give `UNSUPPORTED`.
pub trait DeviceLimits: Device {
    /// The limit's value now.
    fn limit(&self, limit: Limit) -> Result<u64>;

    /// Makes the limit at least `value` for later launches. After a failure the old value stands.
    fn set_limit(&self, limit: Limit, value: u64) -> Result<()>;
}
