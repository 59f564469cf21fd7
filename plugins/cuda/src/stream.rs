//! Streams and events. CUDA's events already behave as Tenon's must.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use tenon_plugin_support::{Handle, Returned, nanoseconds};
use tenon_sdk::{Result, Streams};

use crate::context::Context;
use crate::device::Gpu;
use crate::driver::api::*;

pub struct Stream {
    /// Changed only between leases.
    handle: AtomicPtr<c_void>,
    /// Whether the application has been given the handle during this lease.
    lent: AtomicBool,
    context: Arc<Context>,
}

pub struct Event {
    handle: Handle,
    context: Arc<Context>,
}

impl Stream {
    /// Makes one call that queues work, and gives what the driver returned.
    #[inline(always)]
    pub fn submit<T>(&self, call: impl FnOnce(&Api, CUstream) -> T) -> Result<T> {
        self.context.enter(|cu| call(cu, self.raw()))
    }

    /// Makes one call that queues work.
    #[inline(always)]
    pub fn queue(&self, call: impl FnOnce(&Api, CUstream) -> Returned<CUresult>) -> Result<()> {
        self.context.check(self.submit(call)?)
    }

    /// The vendor's handle, for the application to queue work of its own on.
    pub fn lend(&self) -> CUstream {
        self.lent.store(true, Ordering::Relaxed);
        self.raw()
    }

    #[inline]
    fn raw(&self) -> CUstream {
        self.handle.load(Ordering::Relaxed)
    }
}

fn create(context: &Context) -> Result<CUstream> {
    let mut stream = ptr::null_mut();
    // SAFETY: the pointer is to a local.
    context.call(|cu| unsafe { cu.cuStreamCreate(&mut stream, CU_STREAM_NON_BLOCKING) })?;
    Ok(stream)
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
        let handle = create(&self.context)?.into();
        Ok(Stream { handle, lent: AtomicBool::new(false), context: self.context.clone() })
    }

    /// An application that had the vendor's handle may have set attributes, such as a window in the
    /// L2 cache, which the next holder must not inherit. So it gets a new stream.
    #[inline]
    fn reset_stream(&self, stream: &Stream) -> Result<()> {
        if stream.lent.load(Ordering::Relaxed) {
            let old = stream.handle.swap(create(&self.context)?, Ordering::Relaxed);
            stream.lent.store(false, Ordering::Relaxed);
            // SAFETY: this is the handle's last use.
            self.context.release_or_warn(|cu| unsafe { cu.cuStreamDestroy_v2(old) });
        }
        Ok(())
    }

    #[inline]
    fn query_stream(&self, stream: &Stream) -> Result<bool> {
        // SAFETY: the stream is live.
        self.context.ask(|cu| unsafe { cu.cuStreamQuery(stream.raw()) })
    }

    #[inline(always)]
    fn sync_stream(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the stream is live.
        self.context.wait(|cu| unsafe { cu.cuStreamSynchronize(stream.raw()) })
    }

    fn create_event(&self) -> Result<Event> {
        Event::new(&self.context, CU_EVENT_DISABLE_TIMING)
    }

    fn record_event(&self, stream: &Stream, event: &Event) -> Result<()> {
        // SAFETY: both are live, and of this context.
        stream.queue(|cu, on| unsafe { cu.cuEventRecord(event.handle.0, on) })
    }

    fn wait_event(&self, stream: &Stream, event: &Event) -> Result<()> {
        // SAFETY: both are live.
        stream.queue(|cu, on| unsafe { cu.cuStreamWaitEvent(on, event.handle.0, 0) })
    }

    fn query_event(&self, event: &Event) -> Result<bool> {
        // SAFETY: the event is live.
        self.context.ask(|cu| unsafe { cu.cuEventQuery(event.handle.0) })
    }

    fn sync_event(&self, event: &Event) -> Result<()> {
        // SAFETY: the event is live.
        self.context.wait(|cu| unsafe { cu.cuEventSynchronize(event.handle.0) })
    }

    fn create_timed_event(&self) -> Result<Event> {
        Event::new(&self.context, CU_EVENT_DEFAULT)
    }

    fn elapsed(&self, start: &Event, end: &Event) -> Result<Option<i64>> {
        let (start, end, mut time) = (start.handle.0, end.handle.0, 0.0);
        // SAFETY: both are live, and the pointer is to a local.
        let done =
            self.context.ask(|cu| unsafe { cu.cuEventElapsedTime(&mut time, start, end) })?;
        Ok(done.then(|| nanoseconds(time)))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        self.context.release_or_warn(|cu| unsafe { cu.cuStreamDestroy_v2(self.raw()) });
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use. The driver keeps what queued waits still need.
        self.context.release_or_warn(|cu| unsafe { cu.cuEventDestroy_v2(self.handle.0) });
    }
}
