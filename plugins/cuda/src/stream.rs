//! Streams and events. CUDA's events already behave as Tenon's must.

use std::ptr;
use std::sync::Arc;

use tenon_plugin_support::{Handle, nanoseconds};
use tenon_sdk::{Result, Streams};

use crate::device::Gpu;
use crate::driver::Context;
use crate::driver::api::{
    CU_EVENT_DEFAULT, CU_EVENT_DISABLE_TIMING, CU_STREAM_NON_BLOCKING, CUstream,
};

pub struct Stream {
    handle: Handle,
    context: Arc<Context>,
}

pub struct Event {
    handle: Handle,
    context: Arc<Context>,
}

impl Stream {
    #[inline]
    pub fn raw(&self) -> CUstream {
        self.handle.0
    }
}

impl Event {
    fn new(context: &Arc<Context>, flags: u32) -> Result<Self> {
        let mut event = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        context.call(|cu| unsafe { cu.cuEventCreate(&mut event, flags) })?;
        Ok(Self { handle: Handle(event), context: context.clone() })
    }
}

impl Streams for Gpu {
    type Stream = Stream;
    type Event = Event;

    fn create_stream(&self) -> Result<Stream> {
        let (mut stream, flags) = (ptr::null_mut(), CU_STREAM_NON_BLOCKING);
        // SAFETY: the pointer is to a local.
        self.context.call(|cu| unsafe { cu.cuStreamCreate(&mut stream, flags) })?;
        Ok(Stream { handle: Handle(stream), context: self.context.clone() })
    }

    #[inline]
    fn query_stream(&self, stream: &Stream) -> Result<bool> {
        // SAFETY: the stream is live.
        self.context.query(|cu| unsafe { cu.cuStreamQuery(stream.raw()) })
    }

    #[inline]
    fn sync_stream(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the stream is live.
        self.context.insist(|cu| unsafe { cu.cuStreamSynchronize(stream.raw()) })
    }

    fn create_event(&self) -> Result<Event> {
        Event::new(&self.context, CU_EVENT_DISABLE_TIMING)
    }

    fn record_event(&self, stream: &Stream, event: &Event) -> Result<()> {
        // SAFETY: both are live, and of this context.
        self.context.call(|cu| unsafe { cu.cuEventRecord(event.handle.0, stream.raw()) })
    }

    fn wait_event(&self, stream: &Stream, event: &Event) -> Result<()> {
        // SAFETY: both are live.
        self.context.call(|cu| unsafe { cu.cuStreamWaitEvent(stream.raw(), event.handle.0, 0) })
    }

    fn query_event(&self, event: &Event) -> Result<bool> {
        // SAFETY: the event is live.
        self.context.query(|cu| unsafe { cu.cuEventQuery(event.handle.0) })
    }

    fn sync_event(&self, event: &Event) -> Result<()> {
        // SAFETY: the event is live.
        self.context.insist(|cu| unsafe { cu.cuEventSynchronize(event.handle.0) })
    }

    fn create_timed_event(&self) -> Result<Event> {
        Event::new(&self.context, CU_EVENT_DEFAULT)
    }

    fn elapsed(&self, start: &Event, end: &Event) -> Result<Option<i64>> {
        let (start, end, mut time) = (start.handle.0, end.handle.0, 0.0);
        // SAFETY: both are live, and the pointer is to a local.
        let done =
            self.context.query(|cu| unsafe { cu.cuEventElapsedTime(&mut time, start, end) })?;
        Ok(done.then(|| nanoseconds(time)))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        self.context.discard(|cu| unsafe { cu.cuStreamDestroy_v2(self.raw()) });
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use. The driver keeps what queued waits still need.
        self.context.discard(|cu| unsafe { cu.cuEventDestroy_v2(self.handle.0) });
    }
}
