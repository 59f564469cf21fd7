//! Streams and events.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use tenon_plugin_support::{Handle, nanoseconds};
use tenon_sdk::{Result, Streams};

use crate::device::Gpu;
use crate::driver::Context;
use crate::driver::api::{
    hipEventDefault, hipEventDisableTiming, hipStream_t, hipStreamNonBlocking,
};

pub struct Stream {
    handle: Handle,
    context: Arc<Context>,
}

pub struct Event {
    /// What each record's HIP event is made with.
    flags: u32,
    /// A thread that waits for a record shares it, so that another may replace it meanwhile.
    latest: Mutex<Option<Arc<Record>>>,
}

/// A HIP event that is recorded once: recording it again while it is pending is undefined.
struct Record {
    handle: Handle,
    context: Arc<Context>,
    /// Written while a thread waits. HIP locks an event for the whole of a wait, so a query that
    /// went to it then would block too.
    turn: RwLock<()>,
    /// Whether a wait has seen the end.
    finished: AtomicBool,
}

impl Stream {
    #[inline]
    pub fn raw(&self) -> hipStream_t {
        self.handle.0
    }
}

impl Event {
    fn slot(&self) -> MutexGuard<'_, Option<Arc<Record>>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn latest(&self) -> Option<Arc<Record>> {
        self.slot().clone()
    }
}

impl Record {
    fn has_finished(&self) -> Result<bool> {
        let Ok(_turn) = self.turn.try_read() else {
            return Ok(self.finished.load(Ordering::Acquire));
        };
        // SAFETY: the record is live.
        self.context.query(|hip| unsafe { hip.hipEventQuery(self.handle.0) })
    }
}

impl Streams for Gpu {
    type Stream = Stream;
    type Event = Event;

    fn create_stream(&self) -> Result<Stream> {
        let (mut stream, flags) = (ptr::null_mut(), hipStreamNonBlocking);
        // SAFETY: the pointer is to a local.
        self.context.call(|hip| unsafe { hip.hipStreamCreateWithFlags(&mut stream, flags) })?;
        Ok(Stream { handle: Handle(stream), context: self.context.clone() })
    }

    #[inline]
    fn query_stream(&self, stream: &Stream) -> Result<bool> {
        // SAFETY: the stream is live.
        self.context.query(|hip| unsafe { hip.hipStreamQuery(stream.raw()) })
    }

    #[inline]
    fn sync_stream(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the stream is live.
        self.context.insist(|hip| unsafe { hip.hipStreamSynchronize(stream.raw()) })
    }

    fn create_event(&self) -> Result<Event> {
        Ok(Event { flags: hipEventDisableTiming, latest: Mutex::default() })
    }

    fn record_event(&self, stream: &Stream, event: &Event) -> Result<()> {
        let (mut handle, flags) = (ptr::null_mut(), event.flags);
        // SAFETY: the pointer is to a local.
        self.context.call(|hip| unsafe { hip.hipEventCreateWithFlags(&mut handle, flags) })?;
        let (turn, finished) = Default::default();
        let record =
            Record { handle: Handle(handle), context: self.context.clone(), turn, finished };
        // SAFETY: both are live, and of this device.
        self.context.call(|hip| unsafe { hip.hipEventRecord(handle, stream.raw()) })?;
        let earlier = event.slot().replace(Arc::new(record));
        // Only now, with the lock released, may this call HIP.
        drop(earlier);
        Ok(())
    }

    fn wait_event(&self, stream: &Stream, event: &Event) -> Result<()> {
        let Some(record) = event.latest() else { return Ok(()) };
        // SAFETY: both are live.
        self.context.call(|hip| unsafe { hip.hipStreamWaitEvent(stream.raw(), record.handle.0, 0) })
    }

    fn query_event(&self, event: &Event) -> Result<bool> {
        event.latest().map_or(Ok(true), |record| record.has_finished())
    }

    fn sync_event(&self, event: &Event) -> Result<()> {
        let Some(record) = event.latest() else { return Ok(()) };
        let _turn = record.turn.write();
        // SAFETY: the record is live.
        self.context.insist(|hip| unsafe { hip.hipEventSynchronize(record.handle.0) })?;
        record.finished.store(true, Ordering::Release);
        Ok(())
    }

    fn create_timed_event(&self) -> Result<Event> {
        Ok(Event { flags: hipEventDefault, latest: Mutex::default() })
    }

    fn elapsed(&self, start: &Event, end: &Event) -> Result<Option<i64>> {
        let Some(records) = start.latest().zip(end.latest()) else { return Ok(None) };
        // Asked first, since HIP would block on an event that another thread is waiting for.
        if !(records.0.has_finished()? && records.1.has_finished()?) {
            return Ok(None);
        }
        let (start, end, mut time) = (records.0.handle.0, records.1.handle.0, 0.0);
        // SAFETY: `records` keeps both alive, and the pointer is to a local.
        let done =
            self.context.query(|hip| unsafe { hip.hipEventElapsedTime(&mut time, start, end) })?;
        Ok(done.then(|| nanoseconds(time)))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use. HIP may abandon a stream's work, but the SDK has
        // waited for it.
        self.context.discard(|hip| unsafe { hip.hipStreamDestroy(self.raw()) });
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use. HIP keeps what queued waits still need.
        self.context.discard(|hip| unsafe { hip.hipEventDestroy(self.handle.0) });
    }
}
