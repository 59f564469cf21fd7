//! Copies between two devices.

use tenon_abi::extension::PeerCopy;

use super::{check, copy_on_device, copy_to_device, copy_to_host, work};
use crate::Result;
use crate::engine::call::{Call, call_device};
use crate::engine::handles::{Handle, Kind};
use crate::engine::module::ModuleId;
use crate::engine::stream::destination::Destination;
use crate::engine::sync::Arc;
use crate::engine::tools::{Activity, ActivityKind};
use crate::engine::{heap, stream, thread};

/// The most host memory that a copy through the host uses.
const STAGING_SIZE: u64 = 4 << 20;

/// Copies between any two devices, each given with an address. The stream is of either.
///
/// # Safety
///
/// Both ranges stay live until the work has finished.
pub unsafe fn copy_peer(
    stream: Handle,
    (to_device, to): (Handle, u64),
    (from_device, from): (Handle, u64),
    length: u64,
) -> Result<()> {
    if to_device == from_device {
        // SAFETY: the caller's promises are passed on.
        return unsafe { copy_on_device(to_device, stream, to, from, length) };
    }
    let writer = Call::begin_work(thread::current(), to_device, Kind::Device)?;
    let reader = Call::begin_work(writer.thread, from_device, Kind::Device)?;
    let (to_open, from_open) = (writer.open_device()?, reader.open_device()?);
    let written = check::device_range(&writer, to_open, to, length)?;
    let read = check::device_range(&reader, from_open, from, length)?;
    if let (Some(to), Some(from)) = (written.on_host, read.on_host) {
        check::disjoint(to, from, length)?;
    }
    let (call, on, own_range, peer_range) = match Destination::new(&writer, stream) {
        Ok(on) => (&writer, on, &written, &read),
        Err(_) => (&reader, Destination::new(&reader, stream)?, &read, &written),
    };
    // A module's work can be tracked only on its own device's streams. So a copy that touches a
    // global of the other device's has to finish inside the call.
    let is_direct = Arc::ptr_eq(&writer.device().instance, &reader.device().instance)
        && (stream == Handle::NULL || peer_range.module == ModuleId::NONE);
    let table = if is_direct { call.device().instance.offered::<PeerCopy>()? } else { None };
    let (open, to_raw, from_raw) = (call.open_device()?, to_open.raw, from_open.raw);
    writer.observe(
        |device| Activity {
            peer: from_device,
            ..work(device, ActivityKind::CopyPeer, stream, [to, from, length])
        },
        // SAFETY: the handles and the ranges are checked; the caller vouches for the rest.
        || unsafe {
            let Some(table) = table else {
                return copy_through_host(stream, (to_device, to), (from_device, from), length);
            };
            call_device!(call, open, table.copy_peer(on.raw, to_raw, to, from_raw, from, length))?;
            on.queued(call, own_range.module);
            Ok(())
        },
    )
}

/// # Safety
///
/// As for [`copy_peer`].
unsafe fn copy_through_host(
    stream: Handle,
    (to_device, to): (Handle, u64),
    (from_device, from): (Handle, u64),
    length: u64,
) -> Result<()> {
    if length == 0 {
        return Ok(());
    }
    let mut staging = Vec::<u8>::new();
    staging.try_reserve_exact(length.min(STAGING_SIZE) as usize).map_err(|_| heap::exhausted())?;
    let staging = staging.as_mut_ptr().cast();
    stream::sync_unless_null(stream)?;
    (0..length).step_by(STAGING_SIZE as usize).try_for_each(|done| {
        let part = STAGING_SIZE.min(length - done);
        // SAFETY: the copies are blocking, and the staging buffer has room for each.
        unsafe {
            copy_to_host(from_device, Handle::NULL, staging, from + done, part)?;
            copy_to_device(to_device, Handle::NULL, to + done, staging, part)
        }
    })
}
