//! Allocating and registering memory.

use std::ffi::c_void;

use tenon_abi::{MEMORY_DEVICE, MEMORY_PINNED};
use tenon_capi_sys::MEMORY_MANAGED;

use super::place::{ensure_host_accessible, range};
use super::property::{Property, queries, unknown};
use crate::api::*;
use crate::error::{Result, error, required};
use crate::objects::{Allocation, Device};
use crate::session::Session;

/// How often a device may give addresses that another device's allocations have.
const ATTEMPTS: usize = 64;

pub unsafe fn allocate(
    device: Handle,
    kind: ol_alloc_type_t,
    size: usize,
    allocation: *mut *mut c_void,
) -> Result<()> {
    let session = Session::current()?;
    let (device, out) = (session.devices.object(device)?, required(allocation, "AllocationOut")?);
    if size == 0 {
        return Err(error!(OL_ERRC_INVALID_SIZE, "Size is 0"));
    }
    // They are kept until the end, so that the device does not give them again.
    let mut overlapping = Vec::new();
    let result = allocate_apart(session, &device, kind, size, &mut overlapping);
    for allocation in overlapping {
        // SAFETY: nothing has seen it. A failure only leaves it to the runtime's shutdown.
        let _ = unsafe { allocation.free() };
    }
    // SAFETY: the caller's output is writable.
    unsafe { out.write(result? as _) };
    Ok(())
}

fn allocate_apart(
    session: &Session,
    device: &Device,
    kind: ol_alloc_type_t,
    size: usize,
    overlapping: &mut Vec<Allocation>,
) -> Result<u64> {
    let memory = match kind {
        OL_ALLOC_TYPE_HOST => MEMORY_PINNED,
        OL_ALLOC_TYPE_DEVICE => MEMORY_DEVICE,
        OL_ALLOC_TYPE_MANAGED => MEMORY_MANAGED,
        _ => return Err(error!(OL_ERRC_INVALID_ENUMERATION, "{kind} is no type of allocation")),
    };
    let (runtime, backend) = (device.runtime()?, device.backend);
    for _ in 0..ATTEMPTS {
        let start = runtime.allocate(memory, size)?;
        let allocation = Allocation { start, size, kind, device: device.handle, backend, runtime };
        if session.allocations.insert(allocation) {
            return Ok(start);
        }
        overlapping.push(allocation);
    }
    Err(error!(
        OL_ERRC_BACKEND_FAILURE,
        "{ATTEMPTS} allocations in a row overlapped the addresses of another device's"
    ))
}

pub unsafe fn free(address: *mut c_void) -> Result<()> {
    let session = Session::current()?;
    let start = range(address, 0, "Address")?.start;
    let allocation = session.allocations.remove(start).ok_or_else(|| {
        error!(OL_ERRC_INVALID_ARGUMENT, "no live allocation of olMemAlloc's starts at {start:#x}")
    })?;
    // SAFETY: the caller has finished with it.
    Ok(unsafe { allocation.free() }?)
}

queries!(info, info_size, property(*const c_void));

fn property(session: &Session, pointer: *const c_void, name: ol_mem_info_t) -> Result<Property> {
    let address = range(pointer, 0, "Ptr")?.start;
    let allocation = session.allocations.containing(address).ok_or_else(|| {
        error!(OL_ERRC_NOT_FOUND, "{address:#x} is in no live allocation of olMemAlloc's")
    })?;
    Ok(match name {
        OL_MEM_INFO_DEVICE => allocation.device.into(),
        OL_MEM_INFO_BASE => allocation.start.into(),
        OL_MEM_INFO_SIZE => allocation.size.into(),
        OL_MEM_INFO_TYPE => allocation.kind.into(),
        _ => return Err(unknown("an allocation", name)),
    })
}

pub unsafe fn register(
    device: Handle,
    pointer: *mut c_void,
    size: usize,
    _reserved_flags: ol_memory_register_flags_t,
    pinned: *mut *mut c_void,
) -> Result<()> {
    let session = Session::current()?;
    let device = session.devices.object(device)?;
    let (range, out) = (range(pointer, size, "Ptr")?, required(pinned, "PinnedPtr")?);
    if size == 0 {
        return Err(error!(OL_ERRC_INVALID_SIZE, "Size is 0"));
    }
    ensure_host_accessible(session, range.start, "Ptr")?;
    // SAFETY: the caller keeps the memory until it is unregistered, and its output is writable.
    unsafe { out.write(device.registrations.add(range)? as _) };
    Ok(())
}

pub unsafe fn unregister(device: Handle, pointer: *mut c_void) -> Result<()> {
    let device = Session::current()?.devices.object(device)?;
    // SAFETY: the caller has finished with it.
    unsafe { device.registrations.remove(range(pointer, 0, "Ptr")?.start) }
}
