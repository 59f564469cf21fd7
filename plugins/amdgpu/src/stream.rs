//! Streams. A query never reaches HIP while another thread's call holds a lock that it needs.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};

use tenon_plugin_support::{Returned, nanoseconds};
use tenon_sdk::{Result, Streams};

use crate::context::Context;
use crate::device::Gpu;
use crate::driver::api::*;
use crate::event::{Event, Record};
use crate::query_guard::QueryGuard;
use crate::queue::Queue;

/// From ROCm 7, freeing memory locks each of a device's streams in turn while it waits for them.
/// That is so for the streams of every instance, hence the static. It is indexed by device.
static FREEING: [QueryGuard; 64] = [const { QueryGuard::new() }; 64];

/// After so many records and waits with no work between them, a callback makes HIP free them.
const LONGEST_MARKER_RUN: u32 = 64;

pub struct Stream {
    pub queue: Arc<Queue>,
    context: Arc<Context>,
}

impl Stream {
    /// Makes one call that queues work, and gives what HIP returned.
    #[inline]
    pub fn submit<T>(&self, call: impl FnOnce(&Api, hipStream_t) -> T) -> Result<T> {
        self.context.enter(|hip| self.queue.submit(|on| call(hip, on)).0)
    }

    /// Makes one call that queues work.
    #[inline]
    pub fn queue(
        &self,
        call: impl FnOnce(&Api, hipStream_t) -> Returned<hipError_t>,
    ) -> Result<()> {
        self.context.check(self.submit(call)?)
    }
}

impl Gpu {
    /// Makes a call that frees memory, before which HIP waits for all of the device's work.
    pub fn release_memory(&self, call: impl FnOnce(&Api) -> Returned<hipError_t>) -> Result<()> {
        if self.context.driver.release < (7, 0) {
            return self.context.release(call);
        }
        // Waiting for events first takes no stream's lock, so queries go on being answered. If that
        // fails, the call itself waits or says why it cannot.
        let queues = (0..).map_while(|index| self.context.queues().get(index).cloned());
        for queue in queues.filter(|queue| !queue.progress.is_idle()) {
            _ = Record::new(&self.context, &queue, hipEventDisableTiming).and_then(|it| it.wait());
        }
        self.context.release(|hip| self.freeing().blocking(|| call(hip)))
    }

    fn freeing(&self) -> &'static QueryGuard {
        &FREEING[self.context.ordinal as usize % FREEING.len()]
    }
}

impl Streams for Gpu {
    type Stream = Stream;
    type Event = Event;

    fn create_stream(&self) -> Result<Stream> {
        let (mut stream, flags) = (ptr::null_mut(), hipStreamNonBlocking);
        // SAFETY: the pointer is to a local.
        self.context.call(|hip| unsafe { hip.hipStreamCreateWithFlags(&mut stream, flags) })?;
        let queue = Arc::new(Queue::new(stream));
        self.context.queues().push(queue.clone());
        Ok(Stream { queue, context: self.context.clone() })
    }

    /// The application's use of the vendor's handle ended with its lease.
    #[inline]
    fn reset_stream(&self, stream: &Stream) -> Result<()> {
        stream.queue.progress.set_lent(false);
        Ok(())
    }

    /// What is known comes first, since HIP's first query of finished work says "not ready".
    #[inline]
    fn query_stream(&self, stream: &Stream) -> Result<bool> {
        let Queue { handle, progress, guard, .. } = &*stream.queue;
        if progress.is_idle() {
            return Ok(true);
        }
        progress.learn(|| {
            // SAFETY: the stream is live.
            let ask = || self.context.ask(|hip| unsafe { hip.hipStreamQuery(handle.0) });
            let returned = self.freeing().try_query(|| guard.try_query(ask)).flatten();
            returned.map_or(Ok(false), |returned| self.context.is_done(returned))
        })
    }

    #[inline]
    fn sync_stream(&self, stream: &Stream) -> Result<()> {
        let Queue { handle, progress, guard, .. } = &*stream.queue;
        // SAFETY: the stream is live.
        let wait = || self.context.ask(|hip| unsafe { hip.hipStreamSynchronize(handle.0) });
        if progress.is_idle() || progress.learn(|| self.context.is_done(guard.blocking(wait)))? {
            return Ok(());
        }
        // HIP refused because of a capture, during which it still answers a query of an event.
        Record::new(&self.context, &stream.queue, hipEventDisableTiming)?.wait()
    }

    fn create_event(&self) -> Result<Event> {
        Ok(Event::new(hipEventDisableTiming))
    }

    fn record_event(&self, stream: &Stream, event: &Event) -> Result<()> {
        extern "C" fn nothing(_: hipStream_t, _: hipError_t, _: *mut c_void) {}
        if self.context.driver.keeps_markers()
            && stream.queue.marker_run.load(Relaxed) >= LONGEST_MARKER_RUN
        {
            // SAFETY: the stream is live, and the callback uses nothing.
            stream.queue(|hip, on| unsafe {
                hip.hipStreamAddCallback(on, nothing as _, ptr::null_mut(), 0)
            })?;
        }
        event.record(&self.context, &stream.queue)
    }

    fn wait_event(&self, stream: &Stream, event: &Event) -> Result<()> {
        let Some(record) = event.latest().filter(|it| !it.is_known_finished()) else {
            return Ok(());
        };
        let wait = |hip: &Api, on| {
            // SAFETY: both are live.
            record.guard.blocking(|| unsafe { hip.hipStreamWaitEvent(on, record.handle.0, 0) })
        };
        self.context
            .check(self.context.enter(|hip| stream.queue.submit_marker(|on| wait(hip, on)).0)?)
    }

    fn query_event(&self, event: &Event) -> Result<bool> {
        event.latest().map_or(Ok(true), |record| record.query())
    }

    fn sync_event(&self, event: &Event) -> Result<()> {
        event.latest().map_or(Ok(()), |record| record.wait())
    }

    fn create_timed_event(&self) -> Result<Event> {
        Ok(Event::new(hipEventDefault))
    }

    fn elapsed(&self, start: &Event, end: &Event) -> Result<Option<i64>> {
        let Some(records) = start.latest().zip(end.latest()) else { return Ok(None) };
        // Asked first, since HIP would block on an event that another thread is waiting for.
        if !(records.0.query()? && records.1.query()?) {
            return Ok(None);
        }
        let (start, end, mut time) = (records.0.handle.0, records.1.handle.0, 0.0);
        let returned = self.context.ask(|hip| {
            let _alone = self.timing.lock().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: `records` keeps both alive, and the pointer is to a local.
            unsafe { hip.hipEventElapsedTime(&mut time, start, end) }
        });
        Ok(self.context.is_done(returned)?.then(|| nanoseconds(time)))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.context.queues().retain(|queue| !Arc::ptr_eq(queue, &self.queue));
        // SAFETY: this is the handle's last use. HIP may abandon a stream's work, but the SDK has
        // waited for it.
        self.context.release_or_warn(|hip| unsafe { hip.hipStreamDestroy(self.queue.handle.0) });
    }
}
