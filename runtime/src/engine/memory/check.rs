//! Checking the ranges of a copy or a fill before the plugin sees them.

use tenon_abi::{MEMORY_DEVICE, MEMORY_PINNED};

use super::ranges::{ALIAS, MEMORY_MANAGED, Range};
use crate::engine::call::Call;
use crate::engine::device::OpenDevice;
use crate::engine::hazard::HazardGuard;
use crate::engine::module::ModuleId;
use crate::error::error;
use crate::{Error, Result};

/// A range of the device's that has been checked.
pub struct Checked {
    /// The program's module whose global it is, if any. It is not unloaded while this lives.
    pub module: ModuleId,
    /// The host's pointer to the same byte, if it has one.
    pub on_host: Option<u64>,
    _hazard: Option<HazardGuard<'static>>,
}

#[inline(always)]
pub fn device_range(call: &Call, open: &OpenDevice, address: u64, length: u64) -> Result<Checked> {
    if length == 0 {
        return Ok(Checked { module: ModuleId::NONE, on_host: None, _hazard: None });
    }
    let range = open.ranges.find_on_device(&call.thread.ranges, address);
    let range = range.ok_or_else(|| not_on_device(call, open, address))?;
    if length > range.left(address) {
        return Err(overrun(range, address, length));
    }
    let on_host = match range.kind {
        ALIAS => Some(range.host_start + (address - range.start)),
        MEMORY_MANAGED => Some(address),
        _ => call.device().takes_host_pointers().then_some(address),
    };
    let _hazard = match range.module {
        ModuleId::NONE => None,
        module => Some(protect_global(call, open, module, address)?),
    };
    Ok(Checked { module: range.module, on_host, _hazard })
}

#[cold]
fn protect_global(
    call: &Call,
    open: &OpenDevice,
    module: ModuleId,
    address: u64,
) -> Result<HazardGuard<'static>> {
    let hazard = call.protect(module);
    match open.ranges.find_on_device(&call.thread.ranges, address) {
        Some(now) if now.module == module => Ok(hazard),
        _ => Err(not_on_device(call, open, address)),
    }
}

#[cold]
fn not_on_device(call: &Call, open: &OpenDevice, address: u64) -> Error {
    let problem = match open.ranges.find_on_host(&call.thread.ranges, address) {
        Some(Range { kind: MEMORY_PINNED, .. }) => "pinned memory, not the device's",
        Some(_) => "registered host memory, not the device's",
        None => "in no live allocation or global of this device",
    };
    error!(INVALID_ARGUMENT, "{address:#x} is {problem}")
}

/// Checks the host's side of a copy. Its size is known only if it is pinned.
#[inline(always)]
pub fn host_range(call: &Call, open: &OpenDevice, address: u64, length: u64) -> Result<()> {
    if length == 0 {
        return Ok(());
    }
    if !is_host_range(address, length) {
        return Err(not_on_host(address, length));
    }
    overrun_on_host(call, open, address, length)
        .map_or(Ok(()), |range| Err(overrun(range, address, length)))
}

#[inline(always)]
fn is_host_range(address: u64, length: u64) -> bool {
    address != 0 && address.checked_add(length).is_some()
}

/// The pinned or registered range whose end a copy runs past. Drivers refuse that, or miscopy.
#[inline(always)]
fn overrun_on_host(call: &Call, open: &OpenDevice, address: u64, length: u64) -> Option<Range> {
    let range = open.ranges.find_on_host(&call.thread.ranges, address);
    range.filter(|range| length > range.left(address))
}

#[cold]
fn not_on_host(address: u64, length: u64) -> Error {
    error!(INVALID_ARGUMENT, "the host has no {length} bytes at {address:#x}")
}

/// Whether a copy passes [`transfer`] in the commonest way: it lies within an allocation of the
/// device's, and so needs no hazard, and its two addresses are far enough apart.
#[inline(always)]
pub fn is_plain(call: &Call, open: &OpenDevice, device: u64, host: u64, length: u64) -> bool {
    let holds = |range: Range| range.kind == MEMORY_DEVICE && length <= range.left(device);
    open.ranges.find_on_device(&call.thread.ranges, device).is_some_and(holds)
        && device.abs_diff(host) >= length
        && is_host_range(host, length)
        && overrun_on_host(call, open, host, length).is_none()
}

/// Checks both sides of a copy between the device and the host.
pub fn transfer(
    call: &Call,
    open: &OpenDevice,
    device: u64,
    host: u64,
    length: u64,
) -> Result<Checked> {
    let checked = device_range(call, open, device, length)?;
    host_range(call, open, host, length)?;
    checked.on_host.map_or(Ok(()), |same_bytes| disjoint(same_bytes, host, length))?;
    Ok(checked)
}

#[inline(always)]
pub fn disjoint(one: u64, other: u64, length: u64) -> Result<()> {
    if one.abs_diff(other) < length { Err(overlap(one, other, length)) } else { Ok(()) }
}

#[cold]
fn overlap(one: u64, other: u64, length: u64) -> Error {
    error!(INVALID_ARGUMENT, "{length} bytes at {one:#x} and at {other:#x} overlap")
}

#[cold]
fn overrun(range: Range, address: u64, length: u64) -> Error {
    let (offset, size, start) = (address - range.start, range.length, range.start);
    error!(
        INVALID_ARGUMENT,
        "{length} bytes at offset {offset} overrun the {size}-byte buffer at {start:#x}"
    )
}

/// Checks a range that is about to be registered or added.
pub fn new_range(open: &OpenDevice, new: Range, conflicts: impl Fn(&Range) -> bool) -> Result<()> {
    let Range { start, length, .. } = new;
    if start == 0 || length == 0 || start.checked_add(length).is_none() {
        return Err(error!(
            INVALID_ARGUMENT,
            "{length} bytes at {start:#x} are no range of memory"
        ));
    }
    open.ranges.find_overlap(new, conflicts).map_or(Ok(()), |old| {
        Err(error!(
            INVALID_ARGUMENT,
            "{length} bytes at {start:#x} overlap the {} bytes of {} at {:#x}",
            old.length,
            old.noun(),
            old.start
        ))
    })
}
