//! Events.

use tenon_capi_client::{self as tenon, Stream};

use super::property::{Property, queries, unknown};
use crate::api::*;
use crate::error::{Result, required};
use crate::objects::Event;
use crate::session::Session;

pub unsafe fn create(handle: Handle, event: *mut Handle) -> Result<()> {
    let session = Session::current()?;
    let (queue, out) = (session.queues.get(handle)?, required(event, "Event")?);
    let mut event = Event { queue: handle, device: queue.device(), record: None };
    if let Some(lease) = queue.lease() {
        let record = session.devices.object(event.device)?.runtime()?.create_event()?;
        event.record.insert(record).record(lease.stream)?;
    }
    // SAFETY: the caller's output is writable.
    unsafe { out.write(session.events.add(|_| event)?) };
    Ok(())
}

pub fn destroy(event: Handle) -> Result<()> {
    Session::current()?.events.take(event).map(drop)
}

pub fn sync(event: Handle) -> Result<()> {
    let event = Session::current()?.events.object(event)?;
    Ok(event.record.map_or(Ok(()), tenon::Event::sync)?)
}

pub unsafe fn wait(handle: Handle, events: *mut Handle, count: usize) -> Result<()> {
    let session = Session::current()?;
    let (queue, first) = (session.queues.get(handle)?, required(events, "Events")?);
    // SAFETY: the caller's array has this many.
    let events = (0..count).map(|index| session.events.object(unsafe { first.add(index).read() }));
    // All are checked first, so that a refused call has queued nothing.
    for event in events.collect::<Result<Vec<_>>>()? {
        let Some(record) = event.record.filter(|_| event.queue != handle) else { continue };
        if event.device == queue.device() {
            queue.submit(&session.devices, |stream| match stream {
                stream if stream == Stream::BLOCKING => record.sync(),
                stream => stream.wait_event(record),
            })?;
        } else {
            // The runtime's streams wait only for events of their own device.
            record.sync()?;
        }
    }
    Ok(())
}

queries!(info, info_size, property(Handle));

fn property(session: &Session, handle: Handle, name: ol_event_info_t) -> Result<Property> {
    let event = session.events.object(handle)?;
    Ok(match name {
        OL_EVENT_INFO_QUEUE => event.queue.into(),
        OL_EVENT_INFO_IS_COMPLETE => event.record.map_or(Ok(true), tenon::Event::is_done)?.into(),
        _ => return Err(unknown("an event", name)),
    })
}
