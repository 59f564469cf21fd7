//! Streams and events.

use std::ptr;

use tenon_abi as abi;

use super::call::{Call, ask_device};
use super::device::{self, Device};
use super::handles::{self, Handle, Kind};
use super::tools::{self, Activity, ActivityKind};
use crate::Result;

#[inline]
pub fn acquire(device: Handle, flags: u32) -> Result<Handle> {
    let call = Call::begin(device, Kind::Device)?;
    let (opened, mut raw) = (call.opened()?, ptr::null_mut());
    let probes = opened.probes.ended();
    // SAFETY: the device is open, and `raw` is writable.
    let mut lease = || unsafe { ask_device!(call, opened, stream_acquire(flags, &mut raw)) };
    lease().or_else(|error| if opened.probes.waited_out(probes) { lease() } else { Err(error) })?;
    if raw.is_null() {
        return Err(call.device().instance.lied("stream_acquire", "a null stream"));
    }
    let stream = handles::issue(call.thread, Kind::Stream, call.device(), raw.cast())
        // SAFETY: the lease is ours alone.
        .inspect_err(|_| drop(unsafe { ask_device!(call, opened, stream_release(raw)) }))?;
    tools::began(|| activity(call.device(), stream));
    Ok(stream)
}

/// # Safety
///
/// No other thread is using the stream.
#[inline]
pub unsafe fn release(stream: Handle) -> Result<()> {
    let Some(call) = Call::begin_release(stream, Kind::Stream)? else { return Ok(()) };
    let opened = call.opened()?;
    call.retire(stream, Kind::Stream)?;
    tools::ended(|| activity(call.device(), stream));
    // SAFETY: the lease was live, and this thread alone ended it.
    unsafe { ask_device!(call, opened, stream_release(call.target())) }
}

pub fn query(stream: Handle) -> Result<bool> {
    let call = Call::begin(stream, Kind::Stream)?;
    let (opened, mut done) = (call.opened()?, 0);
    // SAFETY: the stream is live, and `done` is writable.
    unsafe { ask_device!(call, opened, stream_query(call.target(), &mut done)) }?;
    Ok(done != 0)
}

#[inline]
pub fn sync(stream: Handle) -> Result<()> {
    Held::new(stream)?.sync()
}

/// A stream that can be waited for even if exit begins meanwhile, which leaves its plugin alone.
pub struct Held(Call, Handle);

impl Held {
    #[inline(always)]
    pub fn new(stream: Handle) -> Result<Self> {
        Ok(Self(Call::begin(stream, Kind::Stream)?, stream))
    }

    #[inline(always)]
    pub fn sync(&self) -> Result<()> {
        let (call, stream) = (&self.0, self.1);
        let opened = call.opened()?;
        call.observe(
            |device| Activity { stream, ..device.activity(ActivityKind::Sync) },
            // SAFETY: the stream is live.
            || unsafe { ask_device!(call, opened, stream_sync(call.target())) },
        )
    }
}

pub fn wait_event(stream: Handle, event: Handle) -> Result<()> {
    let call = Call::begin(stream, Kind::Stream)?;
    let (opened, event) = (call.opened()?, call.sibling(event, Kind::Event)?);
    // SAFETY: both are live, and of this device.
    unsafe { ask_device!(call, opened, stream_wait_event(call.target(), event)) }
}

/// The plugin's own handle of a stream.
pub fn plugin_handle(stream: Handle) -> Result<*mut abi::Stream> {
    Ok(Call::begin(stream, Kind::Stream)?.target())
}

/// The vendor's stream.
pub fn native(stream: Handle) -> Result<u64> {
    let call = Call::begin(stream, Kind::Stream)?;
    let instance = &call.device().instance;
    let slot = device::native_table(instance)?.stream_handle;
    let slot = slot.ok_or_else(|| instance.lacks("stream_handle"))?;
    let (device, mut native) = (call.opened()?.raw, 0);
    instance.check(call.thread, "stream_handle", |error| {
        // SAFETY: the stream is live, and `native` is writable.
        unsafe { slot(device, call.target(), &mut native, error) }
    })?;
    Ok(native)
}

pub fn create_event(device: Handle, flags: u32) -> Result<Handle> {
    let call = Call::begin(device, Kind::Device)?;
    if flags & abi::EVENT_TIMING != 0 {
        call.device().instance.needs_minor(1, "a timed event")?;
    }
    let (opened, mut raw) = (call.opened()?, ptr::null_mut());
    // SAFETY: the device is open, and `raw` is writable.
    unsafe { ask_device!(call, opened, event_create(flags, &mut raw)) }?;
    if raw.is_null() {
        return Err(call.device().instance.lied("event_create", "a null event"));
    }
    handles::issue(call.thread, Kind::Event, call.device(), raw.cast())
        // SAFETY: the event is ours alone.
        .inspect_err(|_| drop(unsafe { ask_device!(call, opened, event_destroy(raw)) }))
}

/// # Safety
///
/// No other thread is using the event.
pub unsafe fn destroy_event(event: Handle) -> Result<()> {
    let Some(call) = Call::begin_release(event, Kind::Event)? else { return Ok(()) };
    let opened = call.opened()?;
    call.retire(event, Kind::Event)?;
    // SAFETY: the event was live, and this thread alone ended it.
    unsafe { ask_device!(call, opened, event_destroy(call.target())) }
}

pub fn record_event(event: Handle, stream: Handle) -> Result<()> {
    let call = Call::begin(event, Kind::Event)?;
    let (opened, stream) = (call.opened()?, call.sibling(stream, Kind::Stream)?);
    // SAFETY: both are live, and of this device.
    unsafe { ask_device!(call, opened, event_record(stream, call.target())) }
}

pub fn query_event(event: Handle) -> Result<bool> {
    let call = Call::begin(event, Kind::Event)?;
    let (opened, mut done) = (call.opened()?, 0);
    // SAFETY: the event is live, and `done` is writable.
    unsafe { ask_device!(call, opened, event_query(call.target(), &mut done)) }?;
    Ok(done != 0)
}

pub fn sync_event(event: Handle) -> Result<()> {
    let call = Call::begin(event, Kind::Event)?;
    let opened = call.opened()?;
    call.observe(
        |device| device.activity(ActivityKind::Sync),
        // SAFETY: the event is live.
        || unsafe { ask_device!(call, opened, event_sync(call.target())) },
    )
}

/// The nanoseconds from one event to another.
pub fn elapsed(start: Handle, end: Handle) -> Result<i64> {
    let call = Call::begin(start, Kind::Event)?;
    let (opened, end, mut time) = (call.opened()?, call.sibling(end, Kind::Event)?, 0);
    call.device().instance.needs_minor(1, "the time between events")?;
    // SAFETY: both are live and of this device, and `time` is writable.
    unsafe { ask_device!(call, opened, event_elapsed(call.target(), end, &mut time)) }?;
    Ok(time)
}

pub(super) fn activity(device: &Device, stream: Handle) -> Activity<'_> {
    Activity { id: stream.0, stream, ..device.activity(ActivityKind::Stream) }
}
