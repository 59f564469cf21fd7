//! The slots for memory, copies and fills.

use std::ffi::c_void;

use tenon_abi::{self as abi, Status, status};

use super::{fill_sized, pooled, with_device, with_working_device};
use crate::error::known_flags;
use crate::open::Open;
use crate::wait::OnFailure;
use crate::{Device, Error, MemoryKind, Result};

fn known_kind(kind: u32) -> Result<MemoryKind> {
    match kind {
        abi::MEMORY_DEVICE => Ok(MemoryKind::Device),
        abi::MEMORY_PINNED => Ok(MemoryKind::Pinned),
        _ => Err(Error::new(status::UNSUPPORTED, format_args!("unknown kind of memory {kind}"))),
    }
}

pub(super) unsafe extern "C" fn alloc<D: Device>(
    device: *mut abi::Device,
    kind: u32,
    length: u64,
    flags: u32,
    address: *mut u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            known_flags(flags, 0)?;
            let kind = known_kind(kind)?;
            address.write(match length {
                0 => 0,
                _ => open.own(kind.into(), open.device.allocate(kind, length)?, length)?,
            });
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn free<D: Device>(
    device: *mut abi::Device,
    kind: u32,
    address: u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_device(device, error, |open: &Open<D>| open.free(known_kind(kind)?.into(), address))
    }
}

pub(super) unsafe extern "C" fn info<D: Device>(
    device: *mut abi::Device,
    info: *mut abi::MemoryInfo,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            fill_sized(info, &open.device.memory_info()?.to_abi(&open.info))
        })
    }
}

/// Submits a copy or a fill, unless it is of nothing.
#[inline]
pub(super) unsafe fn transfer<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    length: u64,
    error: *mut abi::Error,
    work: impl FnOnce(&D, &D::Stream, usize) -> Result<()>,
) -> Status {
    // SAFETY: these are the slot's own arguments.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| match length as usize {
            0 => Ok(()),
            length => open.submit(
                pooled::<D>(stream),
                OnFailure::NothingQueued,
                #[inline(always)]
                move |on| work(&open.device, on, length),
            ),
        })
    }
}

pub(super) unsafe extern "C" fn copy_to_device<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    to: u64,
    from: *const c_void,
    length: u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        transfer(
            device,
            stream,
            length,
            error,
            #[inline(always)]
            move |device: &D, stream, length| {
                device.copy_to_device(stream, to, from.cast(), length)
            },
        )
    }
}

pub(super) unsafe extern "C" fn copy_to_host<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    to: *mut c_void,
    from: u64,
    length: u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        transfer(
            device,
            stream,
            length,
            error,
            #[inline(always)]
            move |device: &D, stream, length| device.copy_to_host(stream, to.cast(), from, length),
        )
    }
}

pub(super) unsafe extern "C" fn copy_on_device<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    to: u64,
    from: u64,
    length: u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        transfer(device, stream, length, error, |device: &D, stream, length| {
            device.copy_on_device(stream, to, from, length)
        })
    }
}

pub(super) unsafe extern "C" fn fill<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    to: u64,
    value: u8,
    length: u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        transfer(device, stream, length, error, |device: &D, stream, length| {
            device.fill(stream, to, value, length)
        })
    }
}
