//! Device pointers that are not to memory which the runtime allocated on the device.
//!
//! A region may have called `malloc`, the program may have asked the vendor's runtime, or the memory
//! may be the host's own, which the device reaches.

use std::ptr;
use std::sync::Mutex;

use tenon_abi::{CAP_FOREIGN_RANGES, MEMORY_PINNED, status};
use tenon_capi_client::{Result, Stream, call};
use tenon_capi_sys::{self as sys, MEMORY_FOREIGN, MEMORY_MANAGED, MEMORY_REGISTERED};

use crate::device::{self, Device};
use crate::fork;
use crate::once::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

impl Direction {
    /// # Safety
    /// The host's range is valid until the work has finished.
    #[inline(always)]
    pub unsafe fn copy(
        self,
        device: &Device,
        stream: Stream,
        host: usize,
        at: u64,
        length: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise; the runtime checks the device's range.
        unsafe {
            match self {
                Self::ToDevice => device.handle.upload(stream, at, host as _, length),
                Self::ToHost => device.handle.download(stream, host as _, at, length),
            }
        }
    }
}

/// Whose memory a device pointer leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The runtime knows it as the device's, and checks every range in it.
    Runtime,
    /// The host can address it.
    Host,
    /// Only the device's driver knows it, if anyone does.
    Driver,
}

pub fn owner(device: &Device, address: u64) -> Owner {
    match device.handle.find(address, 0).map(|range| range.kind) {
        // The runtime also knows such memory by the device's address for it, if that differs.
        Some(MEMORY_PINNED | MEMORY_REGISTERED | MEMORY_MANAGED) => {
            match device.handle.address_of(address) {
                Err(error) if error.status != status::UNSUPPORTED => Owner::Runtime,
                _ => Owner::Host,
            }
        }
        // It may be another thread's, for the length of one copy.
        Some(MEMORY_FOREIGN) => Owner::Driver,
        Some(_) => Owner::Runtime,
        // A GPU that reaches the host's memory still has memory that the host does not reach.
        None if device::reaches_host(&device.info) && !device.has_driver => Owner::Host,
        None => Owner::Driver,
    }
}

/// Makes a blocking copy that the runtime has refused, or gives `None` if the refusal stands.
///
/// # Safety
/// Both ranges are valid.
pub unsafe fn transfer(
    device: &Device,
    direction: Direction,
    host: usize,
    at: u64,
    length: usize,
) -> Option<Result<()>> {
    let reaches_host = device::reaches_host(&device.info);
    // Where both sides have one address space, the runtime also refuses ranges that overlap.
    let overlaps_itself = || {
        reaches_host
            && at.abs_diff(host as u64) < length as u64
            && device.handle.find(at, length).is_some()
    };
    let (from, to) = match direction {
        Direction::ToDevice => (host, at as usize),
        Direction::ToHost => (at as usize, host),
    };
    // SAFETY: the caller's promise.
    unsafe {
        match owner(device, at) {
            Owner::Driver if device.info.capabilities & CAP_FOREIGN_RANGES != 0 => {
                return Some(through_driver(device, direction, host, at, length));
            }
            Owner::Driver if !reaches_host => return None,
            Owner::Runtime if !overlaps_itself() => return None,
            _ => ptr::copy(from as *const u8, to as *mut u8, length),
        }
    }
    Some(Ok(()))
}

/// Makes the range known to the runtime for the length of one copy. Nothing tells how far the
/// allocation reaches, or when it is freed.
unsafe fn through_driver(
    device: &Device,
    direction: Direction,
    host: usize,
    at: u64,
    length: usize,
) -> Result<()> {
    /// The runtime refuses ranges that overlap, as two threads' may.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _busy = fork::busy();
    let _alone = lock(&ONE_AT_A_TIME);
    // SAFETY: the caller's promise, and the copy has finished when the range is withdrawn.
    unsafe {
        call(|error| sys::tenon_foreign_range_add(device.handle.0, at, length as u64, error))?;
        let copied = direction.copy(device, Stream::BLOCKING, host, at, length);
        copied.and(call(|error| sys::tenon_foreign_range_remove(device.handle.0, at, error)))
    }
}
