//! Events.

use std::ptr;

use tenon_abi::{self as abi, Event, Stream};

use super::destination::Destination;
use crate::Result;
use crate::engine::call::{Call, call_device, not_live};
use crate::engine::handles::{self, Handle, Kind};
use crate::engine::module::{ModuleId, unload};
use crate::engine::tools::{Activity, ActivityKind};

pub fn create_event(device: Handle, flags: u32) -> Result<Handle> {
    let call = Call::begin(device, Kind::Device)?;
    if flags & abi::EVENT_TIMING != 0 {
        call.device().instance.needs_minor(1, "a timed event")?;
    }
    let raw = create_raw_event(&call, flags)?;
    let open = call.open_device()?;
    handles::issue(call.thread, Kind::Event, call.device(), ModuleId::NONE, raw.cast())
        // SAFETY: the event is ours alone.
        .inspect_err(|_| drop(unsafe { call_device!(call, open, event_destroy(raw)) }))
}

pub(in crate::engine) fn create_raw_event(call: &Call, flags: u32) -> Result<*mut Event> {
    let (open, mut raw) = (call.open_device()?, ptr::null_mut());
    // SAFETY: the device is open, and `raw` is writable.
    unsafe { call_device!(call, open, event_create(flags, &raw mut raw)) }?;
    if raw.is_null() {
        return Err(call.device().instance.invalid_output("event_create", "a null event"));
    }
    Ok(raw)
}

/// # Safety
///
/// No other thread is using the event.
pub unsafe fn destroy_event(event: Handle) -> Result<()> {
    let Some(call) = Call::begin_release(event, Kind::Event)? else { return Ok(()) };
    let open = call.open_device()?;
    if !handles::retire(call.thread, event) {
        return Err(not_live(event, Kind::Event));
    }
    // SAFETY: the event was live, and this thread alone ended it.
    unsafe { call_device!(call, open, event_destroy(call.target::<Event>())) }
}

pub fn record_event(event: Handle, stream: Handle) -> Result<()> {
    let call = Call::begin(event, Kind::Event)?;
    let (open, (_, raw)) =
        (call.open_device()?, call.other_handle::<Stream>(stream, Kind::Stream)?);
    call.observe(
        |device| Activity { stream, event, ..device.activity(ActivityKind::EventRecord) },
        // SAFETY: both are live, and of this device.
        || unsafe { call_device!(call, open, event_record(raw, call.target::<Event>())) },
    )
}

pub fn wait_event(stream: Handle, event: Handle) -> Result<()> {
    let call = Call::begin(stream, Kind::Stream)?;
    let (open, (_, raw)) = (call.open_device()?, call.other_handle::<Event>(event, Kind::Event)?);
    let destination = Destination::of(&call);
    destination.before_long_work(&call, ModuleId::NONE);
    call.observe(
        |device| Activity { stream, event, ..device.activity(ActivityKind::EventWait) },
        // SAFETY: both are live, and of this device.
        || unsafe { call_device!(call, open, stream_wait_event(destination.raw, raw)) },
    )?;
    destination.queued(&call, ModuleId::NONE);
    Ok(())
}

pub fn query_event(event: Handle) -> Result<bool> {
    let call = Call::begin(event, Kind::Event)?;
    let (open, mut done) = (call.open_device()?, 0);
    // SAFETY: the event is live, and `done` is writable.
    unsafe { call_device!(call, open, event_query(call.target::<Event>(), &raw mut done)) }?;
    Ok(done != 0)
}

pub fn sync_event(event: Handle) -> Result<()> {
    let call = Call::begin(event, Kind::Event)?;
    let open = call.open_device()?;
    call.observe(
        |device| Activity { event, ..device.activity(ActivityKind::Sync) },
        // SAFETY: the event is live.
        || unsafe { call_device!(call, open, event_sync(call.target::<Event>())) },
    )?;
    unload::collect(&call, open);
    Ok(())
}

/// The nanoseconds from one event to another.
pub fn elapsed(start: Handle, end: Handle) -> Result<i64> {
    let call = Call::begin(start, Kind::Event)?;
    let (open, (_, end)) = (call.open_device()?, call.other_handle::<Event>(end, Kind::Event)?);
    call.device().instance.needs_minor(1, "the time between events")?;
    let (start, mut time) = (call.target::<Event>(), 0);
    // SAFETY: both are live and of this device, and `time` is writable.
    unsafe { call_device!(call, open, event_elapsed(start, end, &raw mut time)) }?;
    Ok(time)
}
