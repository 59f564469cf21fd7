//! Streams and events.

use std::ffi::c_void;
use std::ptr;

use tenon_abi::extension::HostFn;
use tenon_abi::{Device, Event, Stream};
use tenon_runtime::engine::stream;

use crate::boundary::{error, export, handle, pointer, required};

export! {
    fn tenon_stream_acquire(device: *mut Device, flags: u32, stream: *mut *mut Stream) {
        required(stream, "stream")?.write(pointer(stream::acquire(handle(device), flags)?));
        Ok(())
    }

    fn tenon_stream_release(stream: *mut Stream) {
        stream::release(handle(stream))
    }

    fn tenon_stream_query(stream: *mut Stream, done: *mut u32) {
        required(done, "done")?.write(stream::query(handle(stream))?.into());
        Ok(())
    }

    fn tenon_stream_sync(stream: *mut Stream) {
        stream::sync(handle(stream))
    }

    fn tenon_stream_wait_event(stream: *mut Stream, event: *mut Event) {
        stream::wait_event(handle(stream), handle(event))
    }

    fn tenon_stream_callback(stream: *mut Stream, function: Option<HostFn>, data: *mut c_void) {
        let function = function.ok_or_else(|| error!(INVALID_ARGUMENT, "`function` is null"))?;
        // As a number, since the header lets any thread have it.
        let data = data.expose_provenance();
        stream::enqueue_callback(handle(stream), move || {
            function(ptr::with_exposed_provenance_mut(data));
        })
    }

    fn tenon_stream_native(stream: *mut Stream, native_stream: *mut u64) {
        required(native_stream, "native_stream")?.write(stream::native(handle(stream))?);
        Ok(())
    }

    fn tenon_stream_plugin_handle(stream: *mut Stream, plugin_stream: *mut *mut c_void) {
        required(plugin_stream, "plugin_stream")?.write(stream::plugin_handle(handle(stream))?.cast());
        Ok(())
    }

    fn tenon_event_create(device: *mut Device, flags: u32, event: *mut *mut Event) {
        required(event, "event")?.write(pointer(stream::create_event(handle(device), flags)?));
        Ok(())
    }

    fn tenon_event_destroy(event: *mut Event) {
        stream::destroy_event(handle(event))
    }

    fn tenon_event_record(event: *mut Event, stream: *mut Stream) {
        stream::record_event(handle(event), handle(stream))
    }

    fn tenon_event_query(event: *mut Event, done: *mut u32) {
        required(done, "done")?.write(stream::query_event(handle(event))?.into());
        Ok(())
    }

    fn tenon_event_sync(event: *mut Event) {
        stream::sync_event(handle(event))
    }

    fn tenon_event_elapsed(start: *mut Event, end: *mut Event, nanoseconds: *mut i64) {
        required(nanoseconds, "nanoseconds")?.write(stream::elapsed(handle(start), handle(end))?);
        Ok(())
    }
}
