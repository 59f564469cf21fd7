//! Plain copies to, from and within a device.

use std::ffi::c_void;

use super::{check, work};
use crate::Result;
use crate::engine::call::{Call, call_device};
use crate::engine::handles::{Handle, Kind};
use crate::engine::stream::destination::Destination;
use crate::engine::thread;
use crate::engine::tools::ActivityKind::{CopyOnDevice, CopyToDevice, CopyToHost};

/// # Safety
///
/// The source is readable and unchanged, and the destination live, until the work has finished.
#[inline]
pub unsafe fn copy_to_device(
    device: Handle,
    stream: Handle,
    to: u64,
    from: *const c_void,
    length: u64,
) -> Result<()> {
    let call = Call::begin_work(thread::current(), device, Kind::Device)?;
    let (open, on) = (call.open_device()?, Destination::new(&call, stream)?);
    let range = check::transfer(&call, open, to, from as u64, length)?;
    call.observe(
        |device| work(device, CopyToDevice, stream, [to, from as u64, length]),
        // SAFETY: the handles and the range are checked; the caller vouches for the rest.
        || unsafe { call_device!(call, open, copy_to_device(on.raw, to, from, length)) },
    )?;
    on.queued(&call, range.module);
    Ok(())
}

/// # Safety
///
/// The destination is writable and unused, and the source live, until the work has finished.
#[inline]
pub unsafe fn copy_to_host(
    device: Handle,
    stream: Handle,
    to: *mut c_void,
    from: u64,
    length: u64,
) -> Result<()> {
    let call = Call::begin_work(thread::current(), device, Kind::Device)?;
    let (open, on) = (call.open_device()?, Destination::new(&call, stream)?);
    let range = check::transfer(&call, open, from, to as u64, length)?;
    call.observe(
        |device| work(device, CopyToHost, stream, [to as u64, from, length]),
        // SAFETY: the handles and the range are checked; the caller vouches for the rest.
        || unsafe { call_device!(call, open, copy_to_host(on.raw, to, from, length)) },
    )?;
    on.queued(&call, range.module);
    Ok(())
}

/// # Safety
///
/// Both ranges stay live until the work has finished.
pub unsafe fn copy_on_device(
    device: Handle,
    stream: Handle,
    to: u64,
    from: u64,
    length: u64,
) -> Result<()> {
    let call = Call::begin_work(thread::current(), device, Kind::Device)?;
    let (open, on) = (call.open_device()?, Destination::new(&call, stream)?);
    let written = check::device_range(&call, open, to, length)?;
    let read = check::device_range(&call, open, from, length)?;
    check::disjoint(to, from, length)?;
    call.observe(
        |device| work(device, CopyOnDevice, stream, [to, from, length]),
        // SAFETY: the handles and the ranges are checked; the caller vouches for the rest.
        || unsafe { call_device!(call, open, copy_on_device(on.raw, to, from, length)) },
    )?;
    on.queued(&call, written.module);
    on.queued(&call, read.module);
    Ok(())
}
