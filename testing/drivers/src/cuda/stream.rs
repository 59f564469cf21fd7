//! Streams and events.

use tenon_sim_engine::code::{self, Code, require};
use tenon_sim_engine::{Callback, Handle, Work, exchange_capture_mode};

use super::{about_stream, call, in_context, on_stream};
use crate::pointers::Out;

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Code {
    in_context("cuStreamCreate", |sim, context| stream.set(sim.create_stream(context, flags)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, _priority: i32) -> Code {
    in_context("cuStreamCreateWithPriority", |sim, context| {
        stream.set(sim.create_stream(context, flags)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Code {
    in_context("cuStreamDestroy_v2", |sim, _| sim.destroy_stream(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: Handle) -> Code {
    about_stream("cuStreamQuery", stream, |sim, stream| sim.query_stream(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Code {
    about_stream("cuStreamSynchronize", stream, |sim, stream| sim.sync_stream(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Code {
    on_stream("cuStreamWaitEvent", stream, |sim, stream| sim.wait_for_event(stream, event, flags))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Code {
    in_context("cuEventCreate", |sim, context| event.set(sim.create_event(context, flags)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: Handle) -> Code {
    in_context("cuEventDestroy_v2", |sim, _| sim.destroy_event(event))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Code {
    on_stream("cuEventRecord", stream, |sim, stream| sim.record_event(event, stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: Handle) -> Code {
    call("cuEventQuery", |sim| sim.query_event(event))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: Handle) -> Code {
    call("cuEventSynchronize", |sim| sim.sync_event(event))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(time: Out<f32>, start: Handle, end: Handle) -> Code {
    in_context("cuEventElapsedTime", |sim, _| time.set(sim.elapsed(start, end)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime_v2(time: Out<f32>, start: Handle, end: Handle) -> Code {
    in_context("cuEventElapsedTime_v2", |sim, _| time.set(sim.elapsed(start, end)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamAddCallback(
    stream: Handle,
    function: Option<extern "C" fn(Handle, Code, u64)>,
    data: u64,
    flags: u32,
) -> Code {
    on_stream("cuStreamAddCallback", stream, |sim, resolved| {
        require(flags == 0, code::INVALID_VALUE)?;
        let function = function.ok_or(code::INVALID_VALUE)?;
        sim.enqueue(resolved, Work::Callback(Callback { function, stream, data }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamBeginCapture_v2(stream: Handle, mode: i32) -> Code {
    on_stream("cuStreamBeginCapture_v2", stream, |sim, stream| sim.begin_capture(stream, mode))
}

/// It gives no graph.
#[unsafe(no_mangle)]
extern "C" fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Code {
    on_stream("cuStreamEndCapture", stream, |sim, stream| graph.set(0).and(sim.end_capture(stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cuThreadExchangeStreamCaptureMode(mode: Out<i32>) -> Code {
    call("cuThreadExchangeStreamCaptureMode", |_| mode.set(exchange_capture_mode(mode.get()?)?))
}
