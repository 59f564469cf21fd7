//! Streams and events.

use std::ffi::c_void;
use std::ptr::null_mut;

use tenon_capi_sys as sys;

use crate::{Device, Event, Result, Stream, call, call_for};

impl Device {
    /// Leases a stream. `flags` is 0 or `ACQUIRE_NO_WAIT`.
    #[inline]
    pub fn acquire(self, flags: u32) -> Result<Stream> {
        // SAFETY: the output is writable.
        call_for(|stream, error| unsafe { sys::tenon_stream_acquire(self.0, flags, stream, error) })
            .map(Stream)
    }

    /// Makes an event, which is complete until it is recorded.
    pub fn create_event(self) -> Result<Event> {
        // SAFETY: the output is writable.
        call_for(|event, error| unsafe { sys::tenon_event_create(self.0, 0, event, error) })
            .map(Event)
    }
}

impl Stream {
    /// No stream: the work has finished when its call returns.
    pub const BLOCKING: Self = Self(null_mut());

    /// Ends the lease. Work still queued completes.
    ///
    /// # Safety
    /// No other thread is using the handle.
    #[inline]
    pub unsafe fn release(self) -> Result<()> {
        // SAFETY: the caller's promise.
        call(|error| unsafe { sys::tenon_stream_release(self.0, error) })
    }

    /// Whether the stream's work has finished.
    pub fn is_done(self) -> Result<bool> {
        // SAFETY: the output is writable.
        call_for(|done, error| unsafe { sys::tenon_stream_query(self.0, done, error) })
            .map(|done: u32| done != 0)
    }

    /// Waits for the stream's work.
    #[inline]
    pub fn sync(self) -> Result<()> {
        // SAFETY: the runtime checks the handle.
        call(|error| unsafe { sys::tenon_stream_sync(self.0, error) })
    }

    /// Calls a function in stream order. If the device is lost first, it may be leaked instead.
    pub fn callback<F: FnOnce() + Send + 'static>(self, function: F) -> Result<()> {
        unsafe extern "C" fn run<F: FnOnce()>(data: *mut c_void) {
            // SAFETY: it is the box made below, and the runtime calls this once.
            (unsafe { Box::from_raw(data.cast::<F>()) })();
        }
        let data = Box::into_raw(Box::new(function));
        // SAFETY: `run` takes this box, on any thread.
        call(|error| unsafe {
            sys::tenon_stream_callback(self.0, Some(run::<F>), data.cast(), error)
        })
        // SAFETY: after a failure the function never runs.
        .inspect_err(|_| drop(unsafe { Box::from_raw(data) }))
    }

    /// Makes later work on the stream wait for an event.
    pub fn wait_event(self, event: Event) -> Result<()> {
        // SAFETY: the runtime checks the handles.
        call(|error| unsafe { sys::tenon_stream_wait_event(self.0, event.0, error) })
    }
}

impl Event {
    /// Destroys the event, which may still be pending.
    ///
    /// # Safety
    /// No other thread is using the handle.
    pub unsafe fn destroy(self) -> Result<()> {
        // SAFETY: the caller's promise.
        call(|error| unsafe { sys::tenon_event_destroy(self.0, error) })
    }

    /// Makes the event stand for all that is queued on the stream so far.
    pub fn record(self, stream: Stream) -> Result<()> {
        // SAFETY: the runtime checks the handles.
        call(|error| unsafe { sys::tenon_event_record(self.0, stream.0, error) })
    }

    /// Whether the latest record has finished.
    pub fn is_done(self) -> Result<bool> {
        // SAFETY: the output is writable.
        call_for(|done, error| unsafe { sys::tenon_event_query(self.0, done, error) })
            .map(|done: u32| done != 0)
    }

    /// Waits for the latest record.
    pub fn sync(self) -> Result<()> {
        // SAFETY: the runtime checks the handle.
        call(|error| unsafe { sys::tenon_event_sync(self.0, error) })
    }
}
