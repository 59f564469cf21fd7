//! Streams and events.

use core::ffi::c_void;

use tenon_abi::extension::HostFn;
use tenon_abi::{Device, Error, Event, Status, Stream};

unsafe extern "C" {
    /// Leases an idle stream from the device's pool. `flags` is 0 or `ACQUIRE_NO_WAIT`.
    ///
    /// Gives `POOL_EXHAUSTED` when as many leases are out as the limit allows.
    pub fn tenon_stream_acquire(
        device: *mut Device,
        flags: u32,
        stream: *mut *mut Stream,
        error: *mut Error,
    ) -> Status;

    /// Ends a lease. Work still queued completes.
    pub fn tenon_stream_release(stream: *mut Stream, error: *mut Error) -> Status;

    /// Sets `*done` to 1 if the stream's work has finished, and to 0 if not.
    ///
    /// It never blocks, with one exception: if the system refuses every thread, a plugin that runs
    /// work on the host's threads, such as the CPU plugin, runs the queued work in the query.
    pub fn tenon_stream_query(stream: *mut Stream, done: *mut u32, error: *mut Error) -> Status;

    /// Waits for the stream's work.
    pub fn tenon_stream_sync(stream: *mut Stream, error: *mut Error) -> Status;

    /// Makes later work on the stream wait for the latest record of an event of the same device.
    pub fn tenon_stream_wait_event(
        stream: *mut Stream,
        event: *mut Event,
        error: *mut Error,
    ) -> Status;

    /// Calls `function(data)` once, on any thread, after the stream's earlier work and before its
    /// later work. It is never called if this call fails, and may not be if the device is lost.
    ///
    /// The function must not wait for other work, nor call `exit`. In it, init, shutdown and any
    /// call on a device give `UNSUPPORTED`. Without `HOST_CALLBACK` this call waits for the stream,
    /// and calls the function before it returns.
    pub fn tenon_stream_callback(
        stream: *mut Stream,
        function: Option<HostFn>,
        data: *mut c_void,
        error: *mut Error,
    ) -> Status;

    /// Gives the vendor's stream, for as long as the lease lasts, through `native-handles/1`.
    pub fn tenon_stream_native(
        stream: *mut Stream,
        native_stream: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Gives the plugin's own handle of a stream, which is what an extension's calls take.
    pub fn tenon_stream_plugin_handle(
        stream: *mut Stream,
        plugin_stream: *mut *mut c_void,
        error: *mut Error,
    ) -> Status;

    /// Makes an event, which is complete until it is first recorded. `flags` is 0 or, since 1.1,
    /// `EVENT_TIMING`, for which a plugin for 1.0 gives `UNSUPPORTED`.
    pub fn tenon_event_create(
        device: *mut Device,
        flags: u32,
        event: *mut *mut Event,
        error: *mut Error,
    ) -> Status;

    /// Destroys an event, which may still be pending.
    pub fn tenon_event_destroy(event: *mut Event, error: *mut Error) -> Status;

    /// Makes the event stand for all that is queued on the stream so far.
    pub fn tenon_event_record(event: *mut Event, stream: *mut Stream, error: *mut Error) -> Status;

    /// Sets `*done` to 1 if the event's latest record has finished, and to 0 if not. It never
    /// blocks, with the one exception that `tenon_stream_query` has.
    pub fn tenon_event_query(event: *mut Event, done: *mut u32, error: *mut Error) -> Status;

    /// Waits for the event's latest record.
    pub fn tenon_event_sync(event: *mut Event, error: *mut Error) -> Status;

    /// Gives the time from when the latest record of `start` finished to when that of `end` did,
    /// which is negative if `end` came first. Both are of one device. It never blocks. Since 1.1: a
    /// plugin for 1.0 gives `UNSUPPORTED`.
    ///
    /// An event that was made without `EVENT_TIMING`, or was never recorded, gives
    /// `INVALID_ARGUMENT`. Otherwise one that is still pending gives `WOULD_BLOCK`.
    pub fn tenon_event_elapsed(
        start: *mut Event,
        end: *mut Event,
        nanoseconds: *mut i64,
        error: *mut Error,
    ) -> Status;
}
