//! Checking the ranges of a copy or a fill before the plugin sees them.

use tenon_abi::MEMORY_PINNED;

use super::ranges::Range;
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
    _hazard: Option<HazardGuard<'static>>,
}

#[inline(always)]
pub fn device_range(call: &Call, open: &OpenDevice, address: u64, length: u64) -> Result<Checked> {
    let untracked = Checked { module: ModuleId::NONE, _hazard: None };
    if length == 0 {
        return Ok(untracked);
    }
    match open.ranges.find_on_device(&call.thread.ranges, address) {
        Some(range) if length > range.left(address) => Err(overrun(range, address, length)),
        Some(range) if range.module == ModuleId::NONE => Ok(untracked),
        Some(range) => protect_global(call, open, range, address),
        None => Err(not_on_device(call, open, address)),
    }
}

#[cold]
fn protect_global(call: &Call, open: &OpenDevice, range: Range, address: u64) -> Result<Checked> {
    let hazard = call.protect(range.module);
    match open.ranges.find_on_device(&call.thread.ranges, address) {
        Some(now) if now.module == range.module => {
            Ok(Checked { module: range.module, _hazard: Some(hazard) })
        }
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
    if address == 0 || address.checked_add(length).is_none() {
        return Err(error!(INVALID_ARGUMENT, "the host has no {length} bytes at {address:#x}"));
    }
    match open.ranges.find_on_host(&call.thread.ranges, address) {
        // Drivers refuse, or miscopy, a range that runs past the end of a registration too.
        Some(range) if length > range.left(address) => Err(overrun(range, address, length)),
        _ => Ok(()),
    }
}

/// Checks both sides of a copy between the device and the host.
#[inline(always)]
pub fn transfer(
    call: &Call,
    open: &OpenDevice,
    device: u64,
    host: u64,
    length: u64,
) -> Result<Checked> {
    let checked = device_range(call, open, device, length)?;
    host_range(call, open, host, length)?;
    if device.abs_diff(host) < length && shares_addresses(call, open, device) {
        return Err(overlap(device, host, length));
    }
    Ok(checked)
}

/// Whether a device address is a host pointer too, so that the two can be compared.
pub fn shares_addresses(call: &Call, open: &OpenDevice, address: u64) -> bool {
    call.device().takes_host_pointers()
        || open.ranges.find_on_device(&call.thread.ranges, address).is_some_and(Range::is_managed)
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
