//! Plain copies to, from and within a device.

use std::ffi::c_void;

use super::{check, work};
use crate::Result;
use crate::engine::call::{Call, call_device};
use crate::engine::device::OpenDevice;
use crate::engine::handles::{Handle, Kind};
use crate::engine::module::ModuleId;
use crate::engine::stream::destination::Destination;
use crate::engine::tools::ActivityKind::{CopyOnDevice, CopyToDevice, CopyToHost};
use crate::engine::{thread, tools};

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
    // SAFETY: the caller's promise.
    unsafe { transfer::<true>(device, stream, to, from.cast_mut(), length) }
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
    // SAFETY: the caller's promise.
    unsafe { transfer::<false>(device, stream, from, to, length) }
}

/// A copy between the device and the host. One that is plain, and that nobody is to be told of,
/// takes a shorter way.
///
/// # Safety
///
/// As for [`copy_to_device`] or [`copy_to_host`]. So too for the two functions below.
#[inline(always)]
unsafe fn transfer<const TO_DEVICE: bool>(
    device: Handle,
    stream: Handle,
    address: u64,
    host: *mut c_void,
    length: u64,
) -> Result<()> {
    let call = Call::begin_work(thread::current(), device, Kind::Device)?;
    let (open, on) = (call.open_device()?, Destination::new(&call, stream)?);
    if tools::has_subscribers() || !check::is_plain(&call, open, address, host as u64, length) {
        // SAFETY: the caller's promise.
        return unsafe { any_transfer::<TO_DEVICE>(call, stream, address, host, length) };
    }
    // SAFETY: the handles and the ranges are checked; the caller vouches for the rest.
    unsafe { submit::<TO_DEVICE>(&call, open, on, address, host, length) }?;
    on.queued(&call, ModuleId::NONE);
    Ok(())
}

#[cold]
#[inline(never)]
unsafe fn any_transfer<const TO_DEVICE: bool>(
    call: Call,
    stream: Handle,
    address: u64,
    host: *mut c_void,
    length: u64,
) -> Result<()> {
    let (open, on) = (call.open_device()?, Destination::new(&call, stream)?);
    let range = check::transfer(&call, open, address, host as u64, length)?;
    call.observe(
        |device| match TO_DEVICE {
            true => work(device, CopyToDevice, stream, [address, host as u64, length]),
            false => work(device, CopyToHost, stream, [host as u64, address, length]),
        },
        // SAFETY: the handles and the ranges are checked; the caller vouches for the rest.
        || unsafe { submit::<TO_DEVICE>(&call, open, on, address, host, length) },
    )?;
    on.queued(&call, range.module);
    Ok(())
}

#[inline(always)]
unsafe fn submit<const TO_DEVICE: bool>(
    call: &Call,
    open: &OpenDevice,
    on: Destination,
    address: u64,
    host: *mut c_void,
    length: u64,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        if TO_DEVICE {
            call_device!(call, open, copy_to_device(on.raw, address, host.cast_const(), length))
        } else {
            call_device!(call, open, copy_to_host(on.raw, host, address, length))
        }
    }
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
