//! Events.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::code::{self, Result, require};
use crate::driver::live;
use crate::{Call, Handle, Point, State, Vendor, Work, misuse};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

#[derive(Debug)]
pub(crate) struct Event {
    pub context: Handle,
    timed: bool,
    /// The latest record.
    point: Option<Point>,
    time: Arc<OnceLock<Instant>>,
}

impl State {
    /// Makes an event. The vendors' three lowest flags agree.
    pub fn create_event(&mut self, context: Handle, flags: u32) -> Result<Handle> {
        let timed = flags & DISABLE_TIMING == 0;
        require(flags < 8 && !(timed && flags & INTERPROCESS != 0), code::INVALID_VALUE)?;
        let handle = self.new_handle();
        self.events.insert(handle, Event { context, timed, point: None, time: Arc::default() });
        Ok(handle)
    }

    /// Destroys an event. Waits that are already queued still hold.
    pub fn destroy_event(&mut self, handle: Handle) -> Result {
        self.event(handle)?;
        self.events.remove(&handle);
        Ok(())
    }

    /// Records an event on a resolved stream.
    pub fn record_event(&mut self, handle: Handle, stream: Handle) -> Result {
        let &Event { context, timed, point, .. } = self.event(handle)?;
        require(context == self.streams[&stream].context, code::INVALID_HANDLE)?;
        if self.vendor == Vendor::Hip && point.is_some_and(|point| !self.reached(point)) {
            misuse!("the event is recorded again while its last record is pending");
        }
        let time = Arc::default();
        self.enqueue(stream, Work::Record(Arc::clone(&time)))?;
        let point = Some(self.end_of(stream));
        self.events.insert(handle, Event { context, timed, point, time });
        Ok(())
    }

    /// Makes a resolved stream wait for an event's latest record.
    pub fn wait_for_event(&mut self, stream: Handle, handle: Handle, flags: u32) -> Result {
        require(flags == 0, code::INVALID_VALUE)?;
        self.event(handle)?.point.map_or(Ok(()), |point| self.enqueue(stream, Work::Wait(point)))
    }

    /// Answers a query about an event.
    pub fn query_event(&mut self, handle: Handle) -> Result {
        let &Event { context, point, .. } = self.event(handle)?;
        point.map_or(Ok(()), |point| self.query(context, point))
    }

    /// The milliseconds between two events, which must be timed, recorded and complete.
    pub fn elapsed(&mut self, start: Handle, end: Handle) -> Result<f32> {
        let (first, last) = (self.event(start)?, self.event(end)?);
        let usable = |event: &Event| event.timed && event.point.is_some();
        let comparable = usable(first) && usable(last) && first.context == last.context;
        require(comparable, code::INVALID_HANDLE)?;
        let [first, last] = [first, last].map(|event| event.time.get().copied());
        self.query_event(start).and(self.query_event(end))?;
        let (first, last) = first.zip(last).ok_or(code::NOT_READY)?;
        Ok(((last - first).as_secs_f32() - (first - last).as_secs_f32()) * 1e3)
    }

    fn event(&self, handle: Handle) -> Result<&Event> {
        let event = live(self.events.get(&handle), "event", handle);
        self.usable(event.context).map(|_| event)
    }
}

impl Call {
    /// Waits for an event's latest record.
    pub fn sync_event(&mut self, handle: Handle) -> Result {
        let &Event { context, point, .. } = self.event(handle)?;
        self.wait(point.as_slice());
        self.usable(context).map(drop)
    }
}
