//! Copies and fills. Work that has only the host's side runs as a host function.

use std::ffi::c_void;
use std::{ptr, slice};

use tenon_capi_client::Stream;

use super::place::{Access, Place, locate, owner, range, within_host};
use super::queue::{in_order, on_host, optional};
use crate::api::*;
use crate::error::{Result, error};
use crate::session::Session;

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
        places.0 = within_host(session, &target, (to, Access::Write), "DstPtr")?;
        places.1 = within_host(session, &source, (from, Access::Read), "SrcPtr")?;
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
    let mut place = locate(session, &device, &to, "Ptr")?;
    if let Place::Host(to) = place {
        place = within_host(session, &device, (to, Access::Write), "Ptr")?;
    }
    match place {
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
