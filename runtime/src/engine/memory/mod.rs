//! Device, pinned and managed memory, and the work that moves bytes in it.

mod check;
mod copy;
mod fill;
mod foreign;
mod host;
mod peer;
pub(super) mod ranges;
mod strided;

use tenon_abi::extension::ManagedMemory;
use tenon_abi::{MEMORY_DEVICE, MEMORY_PINNED, MemoryInfo};

pub use self::copy::{copy_on_device, copy_to_device, copy_to_host};
pub use self::fill::{fill, fill_pattern};
pub(super) use self::foreign::FOREIGN_RANGES_TABLE;
pub use self::foreign::{add_foreign, remove_foreign};
pub(super) use self::host::Aliases;
pub use self::host::{ExitGuard, device_address, register_host, unregister_host};
pub use self::peer::copy_peer;
pub use self::ranges::Range;
use self::ranges::{ALIAS, MEMORY_FOREIGN, MEMORY_GLOBAL, MEMORY_MANAGED, MEMORY_REGISTERED};
pub use self::strided::copy_strided;
pub(crate) use self::strided::span;
use super::call::{Call, call_device};
use super::device::{Device, OpenDevice};
use super::handles::{Handle, Kind};
use super::heap;
use super::tools::{self, Activity, ActivityKind};
use crate::Result;
use crate::error::error;

fn is_allocation(kind: u32) -> bool {
    matches!(kind, MEMORY_DEVICE | MEMORY_PINNED | MEMORY_MANAGED)
}

pub fn alloc(device: Handle, kind: u32, length: u64, flags: u32) -> Result<u64> {
    let call = Call::begin(device, Kind::Device)?;
    if !is_allocation(kind) {
        return Err(error!(UNSUPPORTED, "memory of kind {kind} cannot be allocated"));
    }
    let (instance, open, mut start) = (&call.device().instance, call.open_device()?, 0_u64);
    let slot = if kind == MEMORY_MANAGED {
        let table = instance.required::<ManagedMemory>("managed memory")?;
        // SAFETY: the device is open, and `start` is writable.
        unsafe { call_device!(call, open, table.managed_alloc(length, flags, &raw mut start)) }?;
        "managed_alloc"
    } else {
        // SAFETY: as above.
        unsafe { call_device!(call, open, memory_alloc(kind, length, flags, &raw mut start)) }?;
        "memory_alloc"
    };
    if length == 0 {
        return Ok(0);
    }
    let range = Range::new(start, length, kind);
    let invalid = || {
        instance.invalid_output(
            slot,
            format_args!("{length} bytes at {start:#x}, which is impossible or in use"),
        )
    };
    if start == 0 || start.checked_add(length).is_none() {
        return Err(invalid());
    }
    // Only now, since the plugin may have taken the last of the heap.
    heap::require(heap::ONE_RECORD)
        // SAFETY: nothing has used the allocation.
        .inspect_err(|_| drop(unsafe { release(&call, open, range) }))?;
    if !open.ranges.insert(&call.thread.ranges, range) {
        return Err(invalid());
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
    let open = call.open_device()?;
    let range = open.ranges.remove(address, is_allocation).ok_or_else(|| {
        error!(INVALID_HANDLE, "no live allocation of this device starts at {address:#x}")
    })?;
    if range.kind == MEMORY_PINNED {
        host::remove_alias(open, address);
    }
    tools::ended(|| activity(call.device(), range));
    // SAFETY: the allocation was live, and the caller vouches that it is unused.
    unsafe { release(&call, open, range) }
}

/// # Safety
///
/// The plugin allocated the range, and nothing uses it.
unsafe fn release(call: &Call, open: &OpenDevice, range: Range) -> Result<()> {
    if range.kind == MEMORY_MANAGED {
        let table = call.device().instance.required::<ManagedMemory>("managed memory")?;
        // SAFETY: the caller vouches for the range.
        unsafe { call_device!(call, open, table.managed_free(range.start)) }
    } else {
        // SAFETY: as above.
        unsafe { call_device!(call, open, memory_free(range.kind, range.start)) }
    }
}

pub fn info(device: Handle) -> Result<MemoryInfo> {
    let call = Call::begin(device, Kind::Device)?;
    let instance = &call.device().instance;
    instance.needs_minor(1, "asking for free memory")?;
    let (open, mut info) = (call.open_device()?, MemoryInfo::default());
    // SAFETY: the device is open, and `info` states its size.
    unsafe { call_device!(call, open, memory_info(&raw mut info)) }?;
    let MemoryInfo { free_size, total_size, .. } = info;
    if total_size == 0 || free_size > total_size {
        return Err(instance.invalid_output(
            "memory_info",
            format_args!("{free_size} of {total_size} bytes free"),
        ));
    }
    Ok(MemoryInfo { size: size_of::<MemoryInfo>() as u32, ..info })
}

/// The range that holds an address. The device's address of host memory counts as registered.
pub fn find(device: Handle, address: u64) -> Result<Range> {
    let call = Call::begin(device, Kind::Device)?;
    // A device that is not open has no memory, and is not opened for the question.
    let range = call.device().open.get().and_then(|open| {
        let (ranges, cache) = (&open.ranges, &call.thread.ranges);
        match (ranges.find_on_device(cache, address), ranges.find_on_host(cache, address)) {
            (Some(range), _) if range.kind != ALIAS => Some(range),
            (alias, host) => host.or(alias.map(|alias| Range { kind: MEMORY_REGISTERED, ..alias })),
        }
    });
    range.ok_or_else(|| error!(NOT_FOUND, "{address:#x} is in no memory of this device"))
}

/// Whether subscribers are told of a range.
pub(super) fn is_reported(range: &Range) -> bool {
    !matches!(range.kind, MEMORY_GLOBAL | ALIAS)
}

pub(super) fn activity(device: &Device, range: Range) -> Activity<'_> {
    let Range { start, length, kind, .. } = range;
    let kind = match kind {
        MEMORY_REGISTERED | MEMORY_FOREIGN => ActivityKind::Registration,
        _ => ActivityKind::Memory,
    };
    Activity { id: start, to: start, length, ..device.activity(kind) }
}

/// The activity of a copy or a fill.
fn work(
    device: &Device,
    kind: ActivityKind,
    stream: Handle,
    [to, from, length]: [u64; 3],
) -> Activity<'_> {
    Activity { stream, to, from, length, ..device.activity(kind) }
}
