//! Where the memory is that a pointer names.
//!
//! This API counts pinned and registered memory as its device's, and the runtime counts it as the
//! host's. The runtime checks a device's ranges. The host's are checked here, as far as Tenon knows
//! them, since a wrong one would end the process. `name` is the parameter's in LLVM's header.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use tenon_abi::MEMORY_PINNED;
use tenon_capi_client as tenon;
use tenon_capi_sys::{MEMORY_GLOBAL, MEMORY_MANAGED, MEMORY_REGISTERED};

use crate::api::*;
use crate::error::{Error, Result, error, required};
use crate::objects::Device;
use crate::session::Session;

#[derive(Clone, Copy)]
pub enum Place {
    Host(u64),
    Device(tenon::Device, u64),
}

/// The addresses of `size` bytes at a pointer.
pub fn range(pointer: *const c_void, size: usize, name: &str) -> Result<Range<u64>> {
    let start = required(pointer, name)?.as_ptr().expose_provenance() as u64;
    let end = i64::try_from(size).ok().and_then(|size| start.checked_add_signed(size));
    let end = end.ok_or_else(|| error!(OL_ERRC_INVALID_SIZE, "{name} cannot have {size} bytes"))?;
    Ok(start..end)
}

fn ensure_within(range: &Range<u64>, end: u64, name: &str) -> Result<()> {
    if range.end <= end {
        return Ok(());
    }
    let (size, left) = (range.end - range.start, end - range.start);
    Err(error!(
        OL_ERRC_INVALID_ARGUMENT,
        "{size} bytes at {name} overrun its memory, which has {left} from there"
    ))
}

fn of_another_device(name: &str) -> Error {
    error!(OL_ERRC_INVALID_ARGUMENT, "{name} is in the memory of another device")
}

fn is_host_side(range: &tenon::Range) -> bool {
    [MEMORY_PINNED, MEMORY_REGISTERED].contains(&range.kind)
}

/// Places a range that the caller says is a device's.
pub fn locate(session: &Session, device: &Device, range: &Range<u64>, name: &str) -> Result<Place> {
    let start = range.start;
    if let Some(it) = session.allocations.containing(start) {
        ensure_within(range, it.end(), name)?;
        let is_own = it.device == device.handle;
        return if is_own && it.kind != OL_ALLOC_TYPE_HOST && !device.is_host() {
            Ok(Place::Device(it.runtime, start))
        } else if it.is_host_accessible() {
            Ok(Place::Host(start))
        } else {
            Err(of_another_device(name))
        };
    }
    let found = device.runtime.as_ref().ok().filter(|_| !device.is_host());
    let found = found.and_then(|runtime| runtime.find(start, 0));
    if found.is_some_and(|it| !is_host_side(&it)) {
        // A global, or memory from OpenMP or Tenon's own API.
        return Ok(Place::Device(device.runtime()?, start));
    }
    // The address that any device's kernels use for registered memory stands for the host's.
    let registered = session.devices.objects().find_map(|it| it.registrations.host_range(start));
    if let Some(host) = registered {
        ensure_within(range, start + (host.end - host.start), name)?;
        return Ok(Place::Host(host.start));
    }
    match found {
        Some(it) => ensure_within(range, it.start + it.length, name).map(|()| Place::Host(start)),
        None if device.is_host() => Ok(Place::Host(start)),
        // The runtime will refuse it.
        None => Ok(Place::Device(device.runtime()?, start)),
    }
}

/// Refuses an address that the host is about to use itself, if it is a device's.
pub fn ensure_host_accessible(session: &Session, address: u64, name: &str) -> Result<()> {
    let is_its_own = |device: Arc<Device>| {
        let runtime = device.runtime.as_ref().ok().filter(|_| !device.is_host());
        let found = runtime.and_then(|runtime| runtime.find(address, 0));
        found.is_some_and(|it| !is_host_side(&it) && it.kind != MEMORY_MANAGED)
            || device.registrations.host_range(address).is_some()
    };
    if session.devices.objects().any(is_its_own) { Err(of_another_device(name)) } else { Ok(()) }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// Places one end of work that has only the host's side. The host device's own memory goes to the
/// CPU plugin, so that the runtime checks its range and profilers see the work.
pub fn within_host(
    session: &Session,
    device: &Device,
    (address, access): (u64, Access),
    name: &str,
) -> Result<Place> {
    if let Some((cpu, found)) = in_cpu_plugin(device, address) {
        if access == Access::Write {
            ensure_not_constant(&found, name)?;
        }
        return Ok(Place::Device(cpu, address));
    }
    ensure_host_accessible(session, address, name).map(|()| Place::Host(address))
}

fn in_cpu_plugin(device: &Device, address: u64) -> Option<(tenon::Device, tenon::Range)> {
    let cpu = *device.runtime.as_ref().ok().filter(|_| device.is_host())?;
    Some((cpu, cpu.find(address, 0).filter(|it| !is_host_side(it))?))
}

/// A GPU lets the host write a `const` global. The CPU's loader puts one in read-only memory.
fn ensure_not_constant(range: &tenon::Range, name: &str) -> Result<()> {
    if range.kind != MEMORY_GLOBAL {
        return Ok(());
    }
    // The kernel adds 0 to the word atomically, and gives EFAULT if it may not write it.
    let add_zero = libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_LT, 0);
    let (operation, unwatched) = (libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG, 0_u32);
    let word = range.start & !3;
    // SAFETY: it changes no value, and the kernel checks both addresses.
    let result = unsafe {
        libc::syscall(libc::SYS_futex, &unwatched, operation, 0, 0_usize, word, add_zero)
    };
    if result < 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT) {
        return Err(error!(
            OL_ERRC_INVALID_ARGUMENT,
            "{name} is in a constant, which is read-only"
        ));
    }
    Ok(())
}

/// The device of an address, for a fill that has no queue to name it.
pub fn owner(session: &Session, address: u64) -> Result<Arc<Device>> {
    if let Some(allocation) = session.allocations.containing(address) {
        return session.devices.object(allocation.device);
    }
    let has_it = |device: &Arc<Device>| {
        device.registrations.host_range(address).is_some()
            || device.runtime.as_ref().is_ok_and(|it| it.find(address, 0).is_some())
    };
    session.devices.objects().find(has_it).ok_or_else(|| {
        error!(
            OL_ERRC_INVALID_ARGUMENT,
            "Ptr is in the memory of no device; to fill other host memory, give a queue of the host's"
        )
    })
}
