//! Allocations, and the copies and fills whose ranges are checked against them.

use std::ffi::c_void;
use std::sync::atomic::Ordering;

use tenon_abi::{MEMORY_PINNED, MemoryInfo};

use super::call::{Call, ask_device};
use super::device::{Device, Opened};
use super::handles::{Handle, Kind};
use super::instance::Instance;
pub use super::ranges::Range;
use super::sync::Arc;
use super::tools::{self, Activity, ActivityKind};
use crate::error::error;
use crate::{Error, Result, engine::MEMORY_GLOBAL};

pub fn alloc(device: Handle, kind: u32, length: u64, flags: u32) -> Result<u64> {
    let call = Call::begin(device, Kind::Device)?;
    if kind > MEMORY_PINNED {
        return Err(error!(UNSUPPORTED, "memory of kind {kind} cannot be allocated"));
    }
    let (opened, mut start) = (call.opened()?, 0);
    // SAFETY: the device is open, and `start` is writable.
    unsafe { ask_device!(call, opened, memory_alloc(kind, length, flags, &mut start)) }?;
    if length == 0 {
        return Ok(0);
    }
    let range = Range { start, length, kind };
    let possible = start != 0 && start.checked_add(length).is_some();
    if !(possible && opened.ranges.insert(&call.thread.ranges, range)) {
        let gave = format!("{length} bytes at {start:#x}, which is impossible or in use");
        return Err(call.device().instance.lied("memory_alloc", gave));
    }
    tools::began(|| activity(call.device(), range));
    Ok(start)
}

/// # Safety
///
/// No unfinished work, and no other thread, uses the allocation.
pub unsafe fn free(device: Handle, address: u64) -> Result<()> {
    let call = Call::begin_release(device, Kind::Device)?;
    let Some(call) = call.filter(|_| address != 0) else { return Ok(()) };
    let opened = call.opened()?;
    let range = (opened.ranges.remove(address, |kind| kind != MEMORY_GLOBAL)).ok_or_else(|| {
        error!(INVALID_HANDLE, "no live allocation of this device starts at {address:#x}")
    })?;
    tools::ended(|| activity(call.device(), range));
    // SAFETY: the allocation was live, and the caller vouches that it is unused.
    unsafe { ask_device!(call, opened, memory_free(range.kind, address)) }
}

pub fn info(device: Handle) -> Result<MemoryInfo> {
    let call = Call::begin(device, Kind::Device)?;
    let instance = &call.device().instance;
    instance.needs_minor(1, "asking for free memory")?;
    let (opened, mut info) = (call.opened()?, MemoryInfo::default());
    // SAFETY: the device is open, and `info` states its size.
    unsafe { ask_device!(call, opened, memory_info(&mut info)) }?;
    let MemoryInfo { free_size, total_size, .. } = info;
    if total_size == 0 || free_size > total_size {
        return Err(instance.lied("memory_info", format!("{free_size} of {total_size} bytes free")));
    }
    Ok(MemoryInfo { size: size_of::<MemoryInfo>() as u32, ..info })
}

pub fn find(device: Handle, address: u64) -> Result<Range> {
    let call = Call::begin(device, Kind::Device)?;
    (call.opened()?.ranges.find(&call.thread.ranges, address))
        .ok_or_else(|| error!(NOT_FOUND, "{address:#x} is in no memory of this device"))
}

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
    let call = Call::begin(device, Kind::Device)?;
    let (opened, raw) = (call.opened()?, call.stream(stream)?);
    check_transfer(&call, opened, to, from as u64, length)?;
    call.observe(
        |device| work(device, ActivityKind::CopyToDevice, stream, to, from as u64, length),
        // SAFETY: the handles and the range are checked; the caller vouches for the rest.
        || unsafe { ask_device!(call, opened, copy_to_device(raw, to, from, length)) },
    )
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
    let call = Call::begin(device, Kind::Device)?;
    let (opened, raw) = (call.opened()?, call.stream(stream)?);
    check_transfer(&call, opened, from, to as u64, length)?;
    call.observe(
        |device| work(device, ActivityKind::CopyToHost, stream, to as u64, from, length),
        // SAFETY: the handles and the range are checked; the caller vouches for the rest.
        || unsafe { ask_device!(call, opened, copy_to_host(raw, to, from, length)) },
    )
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
    let call = Call::begin(device, Kind::Device)?;
    let (opened, raw) = (call.opened()?, call.stream(stream)?);
    check_device_range(&call, opened, to, length)?;
    check_device_range(&call, opened, from, length)?;
    check_disjoint(to, from, length)?;
    call.observe(
        |device| work(device, ActivityKind::CopyOnDevice, stream, to, from, length),
        // SAFETY: the handles and the ranges are checked; the caller vouches for the rest.
        || unsafe { ask_device!(call, opened, copy_on_device(raw, to, from, length)) },
    )
}

/// # Safety
///
/// The range stays live until the work has finished.
pub unsafe fn fill(device: Handle, stream: Handle, to: u64, value: u8, length: u64) -> Result<()> {
    let call = Call::begin(device, Kind::Device)?;
    let (opened, raw) = (call.opened()?, call.stream(stream)?);
    check_device_range(&call, opened, to, length)?;
    call.observe(
        |device| work(device, ActivityKind::Fill, stream, to, 0, length),
        // SAFETY: the handles and the range are checked; the caller vouches for the rest.
        || unsafe { ask_device!(call, opened, fill(raw, to, value, length)) },
    )
}

#[inline(always)]
fn check_device_range(call: &Call, opened: &Opened, address: u64, length: u64) -> Result<()> {
    if length == 0 {
        return Ok(());
    }
    match opened.ranges.find(&call.thread.ranges, address) {
        Some(range) if range.kind != MEMORY_PINNED && length <= range.left(address) => Ok(()),
        Some(range) if range.kind != MEMORY_PINNED => Err(overrun(range, address, length)),
        Some(_) => Err(error!(INVALID_ARGUMENT, "{address:#x} is pinned memory, not the device's")),
        None => Err(error!(
            INVALID_ARGUMENT,
            "{address:#x} is in no live allocation or global of this device"
        )),
    }
}

#[inline(always)]
fn check_transfer(call: &Call, opened: &Opened, device: u64, host: u64, length: u64) -> Result<()> {
    if length == 0 {
        return Ok(());
    }
    check_device_range(call, opened, device, length)?;
    if host == 0 || host.checked_add(length).is_none() {
        return Err(error!(INVALID_ARGUMENT, "the host has no {length} bytes at {host:#x}"));
    }
    match opened.ranges.find_pinned(&call.thread.ranges, host) {
        Some(range) if length > range.left(host) => Err(overrun(range, host, length)),
        // Only where the two share an address space can their ranges be compared.
        _ if call.device().takes_host_pointers() => check_disjoint(device, host, length),
        _ => Ok(()),
    }
}

#[inline(always)]
fn check_disjoint(one: u64, other: u64, length: u64) -> Result<()> {
    if one.abs_diff(other) < length {
        return Err(error!(
            INVALID_ARGUMENT,
            "{length} bytes at {one:#x} and at {other:#x} overlap"
        ));
    }
    Ok(())
}

#[cold]
fn overrun(range: Range, address: u64, length: u64) -> Error {
    let (offset, size, start) = (address - range.start, range.length, range.start);
    error!(
        INVALID_ARGUMENT,
        "{length} bytes at offset {offset} overrun the {size}-byte buffer at {start:#x}"
    )
}

fn work(
    device: &Device,
    kind: ActivityKind,
    stream: Handle,
    to: u64,
    from: u64,
    length: u64,
) -> Activity<'_> {
    Activity { stream, to, from, length, ..device.activity(kind) }
}

pub(super) fn activity(device: &Device, range: Range) -> Activity<'_> {
    let Range { start, length, .. } = range;
    Activity { id: start, to: start, length, ..device.activity(ActivityKind::Memory) }
}

/// While this lives, exit does not free the memory of the device's plugin.
pub struct Loan(Arc<Instance>);

impl Loan {
    pub fn new(device: Handle) -> Result<Self> {
        let call = Call::begin(device, Kind::Device)?;
        call.device().instance.lenders.fetch_add(1, Ordering::SeqCst);
        Ok(Self(Arc::clone(&call.device().instance)))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.0.lenders.fetch_sub(1, Ordering::SeqCst);
    }
}
