//! Copies and fills.
//!
//! This API counts pinned and registered memory as its device's, and the runtime counts it as the
//! host's. So each pointer is first placed on one side, and work that has only the host's side runs
//! as a host function.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use std::{ptr, slice};

use tenon_abi::MEMORY_PINNED;
use tenon_capi_client::{self as tenon, Stream};
use tenon_capi_sys::MEMORY_REGISTERED;

use super::memory::range;
use super::queue::{in_order, on_host, optional};
use crate::api::*;
use crate::error::{Result, error};
use crate::objects::Device;
use crate::session::Session;

#[derive(Clone, Copy)]
enum Place {
    Host(u64),
    Device(tenon::Device, u64),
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

/// Where the runtime has a range that the caller says is a device's.
fn locate(session: &Session, device: &Device, range: &Range<u64>, name: &str) -> Result<Place> {
    let start = range.start;
    if let Some(it) = session.allocations.containing(start) {
        let is_own = it.device == device.handle;
        // A third party's device addresses may be any numbers, so the host's may equal them.
        if is_own || it.is_host_accessible() || it.backend != OL_PLATFORM_BACKEND_UNKNOWN {
            ensure_within(range, it.end(), name)?;
            return if is_own && it.kind != OL_ALLOC_TYPE_HOST && !device.is_host() {
                Ok(Place::Device(it.runtime, start))
            } else if it.is_host_accessible() {
                Ok(Place::Host(start))
            } else {
                Err(error!(OL_ERRC_INVALID_ARGUMENT, "{name} is in the memory of another device"))
            };
        }
    }
    if device.is_host() {
        return Ok(Place::Host(start));
    }
    if let Some(host) = device.registrations.host_range(start) {
        ensure_within(range, start + (host.end - host.start), name)?;
        return Ok(Place::Host(host.start));
    }
    // A global, or memory from OpenMP or Tenon's own API. The runtime refuses anything else.
    let runtime = device.runtime()?;
    match runtime.find(start, 0) {
        Some(found) if is_host_side(&found) => {
            ensure_within(range, found.start + found.length, name).map(|()| Place::Host(start))
        }
        _ => Ok(Place::Device(runtime, start)),
    }
}

fn is_host_side(range: &tenon::Range) -> bool {
    [MEMORY_PINNED, MEMORY_REGISTERED].contains(&range.kind)
}

/// For work that involves no other device: the host device's own memory is the CPU plugin's, so
/// that the runtime checks its range and profilers see the work.
fn prefer_cpu_plugin(device: &Device, place: Place) -> Place {
    match (place, &device.runtime) {
        (Place::Host(start), &Ok(cpu))
            if device.is_host() && cpu.find(start, 0).is_some_and(|it| !is_host_side(&it)) =>
        {
            Place::Device(cpu, start)
        }
        _ => place,
    }
}

pub unsafe fn copy(
    queue: Handle,
    to: *mut c_void,
    to_device: Handle,
    from: *const c_void,
    from_device: Handle,
    size: usize,
) -> Result<()> {
    let session = Session::current()?;
    let queue = optional(session, queue)?;
    let (target, source) =
        (session.devices.object(to_device)?, session.devices.object(from_device)?);
    let (to, from) = (range(to, size, "DstPtr")?, range(from, size, "SrcPtr")?);
    if let Some(queue) = queue.filter(|_| target.is_host() && source.is_host())
        && !session.devices.object(queue.device())?.is_host()
    {
        return Err(error!(
            OL_ERRC_INVALID_ARGUMENT,
            "both devices are the host, and the queue is not the host's"
        ));
    }
    if size == 0 {
        return Ok(());
    }
    let mut places =
        (locate(session, &target, &to, "DstPtr")?, locate(session, &source, &from, "SrcPtr")?);
    if let (Place::Host(to), Place::Host(from)) = places {
        if to.abs_diff(from) < size as u64 {
            return Err(error!(OL_ERRC_INVALID_ARGUMENT, "the two ranges overlap"));
        }
        places = (prefer_cpu_plugin(&target, places.0), prefer_cpu_plugin(&source, places.1));
    }
    // SAFETY: the caller keeps the host's memory until the work has finished.
    unsafe {
        match places {
            (Place::Host(to), Place::Host(from)) => on_host(session, queue, move || {
                ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, size);
            }),
            (Place::Device(device, to), Place::Host(from)) => {
                in_order(session, queue, &[to_device], |it| device.upload(it, to, from as _, size))
            }
            (Place::Host(to), Place::Device(device, from)) => {
                in_order(session, queue, &[from_device], |it| {
                    device.download(it, to as _, from, size)
                })
            }
            (Place::Device(device, to), Place::Device(peer, from)) => {
                let work = |stream: Stream| device.copy_peer(stream, to, (peer, from), size);
                in_order(session, queue, &[to_device, from_device], work)
            }
        }
    }
}

pub unsafe fn fill(
    queue: Handle,
    to: *mut c_void,
    pattern_size: usize,
    pattern: *const c_void,
    size: usize,
) -> Result<()> {
    let session = Session::current()?;
    let queue = optional(session, queue)?;
    let to = range(to, size, "Ptr")?;
    range(pattern, pattern_size, "PatternPtr")?;
    if size.checked_rem(pattern_size) != Some(0) {
        return Err(error!(
            OL_ERRC_INVALID_SIZE,
            "{size} bytes are no multiple of a pattern of {pattern_size}"
        ));
    }
    if size == 0 {
        return Ok(());
    }
    // SAFETY: the caller's pattern is readable.
    let pattern = unsafe { slice::from_raw_parts(pattern.cast::<u8>(), pattern_size) };
    let device = match queue {
        Some(queue) => session.devices.object(queue.device())?,
        None => owner(session, to.start)?,
    };
    match prefer_cpu_plugin(&device, locate(session, &device, &to, "Ptr")?) {
        Place::Device(runtime, to) => {
            in_order(session, queue, &[device.handle], |stream| match pattern {
                &[byte] => runtime.fill(stream, to, byte, size),
                _ => runtime.fill_pattern(stream, to, pattern, size),
            })
        }
        Place::Host(to) => {
            let pattern = pattern.to_vec();
            on_host(session, queue, move || {
                for offset in (0..size).step_by(pattern_size) {
                    // SAFETY: the caller keeps the memory until the work has finished.
                    unsafe {
                        (to as *mut u8).add(offset).copy_from(pattern.as_ptr(), pattern_size)
                    };
                }
            })
        }
    }
}

/// The device of an address, for a fill that has no queue to name it.
fn owner(session: &Session, address: u64) -> Result<Arc<Device>> {
    if let Some(allocation) = session.allocations.containing(address) {
        return session.devices.object(allocation.device);
    }
    let has_it = |device: &Arc<Device>| {
        device.registrations.host_range(address).is_some()
            || device.runtime.as_ref().is_ok_and(|it| it.find(address, 0).is_some())
    };
    let mut devices = session.devices.handles().filter_map(|it| session.devices.object(it).ok());
    devices
        .find(has_it)
        .ok_or_else(|| error!(OL_ERRC_INVALID_ARGUMENT, "Ptr is in the memory of no device"))
}
