//! Host memory that a device knows of: registering it, and the device's address for it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::Ordering;

use tenon_abi::extension::HostMemory;
use tenon_abi::{CAP_LIVE_PINNED, MEMORY_PINNED};

use super::ranges::{ALIAS, MEMORY_REGISTERED, Range};
use super::{activity, check};
use crate::Result;
use crate::engine::call::{Call, call_device};
use crate::engine::device::OpenDevice;
use crate::engine::handles::{Handle, Kind};
use crate::engine::instance::Instance;
use crate::engine::sync::{Arc, lock};
use crate::engine::{heap, tools};
use crate::error::error;

/// The device's address of each pinned or registered range that has been asked about, by its start.
pub type Aliases = BTreeMap<u64, u64>;

/// Without the plugin's extension the range is only recorded, and copies treat it as any other.
///
/// # Safety
///
/// The range stays readable and writable until it is unregistered or the device closes.
pub unsafe fn register_host(
    device: Handle,
    start: *mut c_void,
    length: u64,
    flags: u32,
) -> Result<()> {
    let call = Call::begin(device, Kind::Device)?;
    let (device, open) = (call.device(), call.open_device()?);
    if flags != 0 {
        return Err(error!(UNSUPPORTED, "a registration has no flags, and was given {flags:#x}"));
    }
    let table = device.instance.offered::<HostMemory>()?;
    let range = Range::new(start as u64, length, MEMORY_REGISTERED);
    // Elsewhere a device address may equal a host pointer by chance.
    let is_host_memory = |old: &Range| {
        old.kind != ALIAS && (old.is_on_host() || old.is_managed() || device.takes_host_pointers())
    };
    // Recorded first, so that only one of two overlapping registrations reaches the plugin.
    add_range(&call, open, range, is_host_memory)?;
    if let Some(table) = table {
        // SAFETY: the range overlaps no other; the caller vouches for the rest.
        unsafe { call_device!(call, open, table.host_register(start, length, flags)) }
            .inspect_err(|_| _ = remove_registration(open, range.start))?;
    }
    tools::began(|| activity(device, range));
    Ok(())
}

/// Records a range that the plugin did not allocate, unless it overlaps one that `conflicts`.
pub(super) fn add_range(
    call: &Call,
    open: &OpenDevice,
    range: Range,
    conflicts: impl Fn(&Range) -> bool,
) -> Result<()> {
    heap::require(heap::ONE_RECORD)?;
    let _one_at_a_time = lock(&open.aliases);
    check::new_range(open, range, conflicts)?;
    open.ranges.insert(&call.thread.ranges, range);
    Ok(())
}

/// # Safety
///
/// No unfinished work, and no other thread, uses the range.
pub unsafe fn unregister_host(device: Handle, start: *mut c_void) -> Result<()> {
    let Some(call) = Call::begin_release(device, Kind::Device)? else { return Ok(()) };
    let open = call.open_device()?;
    let range = remove_registration(open, start as u64).ok_or_else(|| {
        error!(INVALID_HANDLE, "no host memory that this device has registered starts at {start:p}")
    })?;
    tools::ended(|| activity(call.device(), range));
    let Some(table) = call.device().instance.offered::<HostMemory>()? else { return Ok(()) };
    // SAFETY: the range was registered, and the caller vouches that it is unused.
    unsafe { call_device!(call, open, table.host_unregister(start)) }
}

fn remove_registration(open: &OpenDevice, start: u64) -> Option<Range> {
    let range = open.ranges.remove(start, |kind| kind == MEMORY_REGISTERED)?;
    remove_alias(open, start);
    Some(range)
}

pub(super) fn remove_alias(open: &OpenDevice, host_start: u64) {
    if let Some(alias) = lock(&open.aliases).remove(&host_start) {
        open.ranges.remove(alias, |kind| kind == ALIAS);
    }
}

/// The device's address for a byte of pinned, registered or managed memory.
pub fn device_address(device: Handle, host: *const c_void) -> Result<u64> {
    let call = Call::begin(device, Kind::Device)?;
    let (device, open, address) = (call.device(), call.open_device()?, host as u64);
    let Some(range) = open.ranges.find_on_host(&call.thread.ranges, address) else {
        let managed = open.ranges.find_on_device(&call.thread.ranges, address);
        return managed.is_some_and(Range::is_managed).then_some(address).ok_or_else(|| {
            error!(INVALID_ARGUMENT, "{host:p} is in no pinned, registered or managed memory")
        });
    };
    let is_live_pinned = device.has_capability(CAP_LIVE_PINNED) && range.kind == MEMORY_PINNED;
    if device.instance.offered::<HostMemory>()?.is_none()
        && (is_live_pinned || device.takes_host_pointers())
    {
        return Ok(address);
    }
    let known = lock(&open.aliases).get(&range.start).copied();
    let alias = known.map_or_else(|| add_alias(&call, open, range), Ok)?;
    Ok(alias + (address - range.start))
}

/// Asks the plugin where a range of the host's is on the device, and lets work use it there.
fn add_alias(call: &Call, open: &OpenDevice, host: Range) -> Result<u64> {
    let instance = &call.device().instance;
    let table = instance.required::<HostMemory>("the device's address of host memory")?;
    let (first, length, mut start) = (host.start as *const c_void, host.length, 0_u64);
    // SAFETY: the range is pinned or registered, and `start` is writable.
    unsafe { call_device!(call, open, table.device_address(first, &raw mut start)) }?;
    if start == 0 || start.checked_add(length).is_none() {
        return Err(
            instance.invalid_output("device_address", format_args!("{length} bytes at {start:#x}"))
        );
    }
    heap::require(heap::ONE_RECORD)?;
    let mut aliases = lock(&open.aliases);
    let alias = Range { host_start: host.start, ..Range::new(start, length, ALIAS) };
    if open.ranges.insert(&call.thread.ranges, alias) {
        aliases.insert(host.start, start);
    }
    Ok(start)
}

/// While this lives, exit does not shut the device's plugin down, which would free its memory.
pub struct ExitGuard(Arc<Instance>);

impl ExitGuard {
    pub fn new(device: Handle) -> Result<Self> {
        let call = Call::begin(device, Kind::Device)?;
        call.device().instance.exit_guards.fetch_add(1, Ordering::SeqCst);
        Ok(Self(Arc::clone(&call.device().instance)))
    }
}

impl Drop for ExitGuard {
    fn drop(&mut self) {
        self.0.exit_guards.fetch_sub(1, Ordering::SeqCst);
    }
}
