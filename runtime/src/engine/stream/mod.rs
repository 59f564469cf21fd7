//! Streams.

pub(super) mod callback;
pub(super) mod destination;
mod event;
pub(super) mod idle;
pub(super) mod pending;

use std::ptr;
use std::sync::atomic::Ordering;

use tenon_abi::{self as abi, status};

pub use self::callback::enqueue_callback;
pub use self::event::*;
use super::call::{Call, call_device, not_live};
use super::device::{self, Device};
use super::handles::{self, Handle, Kind};
use super::module::{ModuleId, unload};
use super::sync::light_fence;
use super::tools::{self, Activity, ActivityKind};
use crate::Result;

#[inline]
pub fn acquire(device: Handle, flags: u32) -> Result<Handle> {
    let call = Call::begin(device, Kind::Device)?;
    let (open, mut raw) = (call.open_device()?, ptr::null_mut());
    let probes = open.probes.ended();
    // SAFETY: the device is open, and `raw` is writable.
    let mut lease = || unsafe { call_device!(call, open, stream_acquire(flags, &raw mut raw)) };
    lease().or_else(
        |error| if open.probes.wait_if_any_since(probes) { lease() } else { Err(error) },
    )?;
    if raw.is_null() {
        return Err(call.device().instance.invalid_output("stream_acquire", "a null stream"));
    }
    let stream =
        handles::issue(call.thread, Kind::Stream, call.device(), ModuleId::NONE, raw.cast())
            // SAFETY: the lease is ours alone.
            .inspect_err(|_| drop(unsafe { call_device!(call, open, stream_release(raw)) }))?;
    // Pairs with the fence in `replay::existing`, so that a new subscriber cannot miss the stream.
    light_fence();
    tools::began(|| activity(call.device(), stream));
    Ok(stream)
}

/// # Safety
///
/// No other thread is using the stream.
#[inline]
pub unsafe fn release(stream: Handle) -> Result<()> {
    let Some(call) = Call::begin_release(stream, Kind::Stream)? else { return Ok(()) };
    let open = call.open_device()?;
    let slot = handles::invalidate(stream).ok_or_else(|| not_live(stream, Kind::Stream))?;
    slot.wait_until_unpinned();
    if slot.pending.is_busy() {
        open.released_busy_stream.store(true, Ordering::Release);
        if slot.pending.module() != ModuleId::NONE {
            unload::mark_end_of_work(&call, slot, slot.pending.module());
        }
    }
    slot.recycle(call.thread);
    tools::ended(|| activity(call.device(), stream));
    // SAFETY: the lease was live, and this thread alone ended it.
    unsafe { call_device!(call, open, stream_release(call.target::<abi::Stream>())) }
}

pub fn query(stream: Handle) -> Result<bool> {
    let call = Call::begin(stream, Kind::Stream)?;
    let (open, raw, mut done) = (call.open_device()?, call.target::<abi::Stream>(), 0);
    let queued = call.slot.pending.snapshot();
    // SAFETY: the stream is live, and `done` is writable.
    unsafe { call_device!(call, open, stream_query(raw, &raw mut done)) }?;
    if done != 0 {
        call.slot.pending.finish(queued);
    }
    Ok(done != 0)
}

#[inline(always)]
pub fn sync(stream: Handle) -> Result<()> {
    SyncGuard::new(stream)?.sync()
}

/// Waits for a stream's work, so that blocking work which follows is in its order.
pub(super) fn sync_unless_null(stream: Handle) -> Result<()> {
    if stream == Handle::NULL { Ok(()) } else { sync(stream) }
}

/// A call on a stream that stays open, so that exit leaves the plugin running and the stream can
/// still be waited for.
pub struct SyncGuard(Call, Handle);

impl SyncGuard {
    #[inline(always)]
    pub fn new(stream: Handle) -> Result<Self> {
        Ok(Self(Call::begin(stream, Kind::Stream)?, stream))
    }

    #[inline(always)]
    pub fn sync(&self) -> Result<()> {
        let (call, stream) = (&self.0, self.1);
        let (open, queued) = (call.open_device()?, call.slot.pending.snapshot());
        call.observe(
            |device| Activity { stream, ..device.activity(ActivityKind::Sync) },
            // SAFETY: the stream is live.
            || unsafe { call_device!(call, open, stream_sync(call.target::<abi::Stream>())) },
        )?;
        call.slot.pending.finish(queued);
        unload::collect(call, open);
        Ok(())
    }
}

/// What the answer to a query says of the work. None runs on a lost device.
pub(super) fn has_finished(query: impl FnOnce(*mut u32) -> Result<()>) -> bool {
    let mut done = 0;
    match query(&raw mut done) {
        Ok(()) => done != 0,
        Err(error) => error.status() == status::DEVICE_LOST,
    }
}

/// The plugin's own handle of a stream.
pub fn plugin_handle(stream: Handle) -> Result<*mut abi::Stream> {
    Ok(Call::begin(stream, Kind::Stream)?.target())
}

/// The vendor's stream.
pub fn native(stream: Handle) -> Result<u64> {
    let call = Call::begin(stream, Kind::Stream)?;
    let table = device::native_table(&call.device().instance)?;
    let (open, raw, mut native) = (call.open_device()?, call.target::<abi::Stream>(), 0);
    // SAFETY: the stream is live, and `native` is writable.
    unsafe { call_device!(call, open, table.stream_handle(raw, &raw mut native)) }?;
    Ok(native)
}

pub(super) fn activity(device: &Device, stream: Handle) -> Activity<'_> {
    Activity { id: stream.0, stream, ..device.activity(ActivityKind::Stream) }
}
