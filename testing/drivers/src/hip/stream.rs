//! Streams and events.

use tenon_sim_engine::code::{self, Code, require};
use tenon_sim_engine::{Callback, Handle, Work, exchange_capture_mode};

use super::{call, is_version_7, on_device, on_stream};
use crate::pointers::Out;

/// `hipEventReleaseToDevice` and `hipEventReleaseToSystem`, which change nothing here.
const RELEASE_SCOPES: u32 = 0xc000_0000;

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSynchronize() -> Code {
    on_device("hipDeviceSynchronize", |sim, context| sim.sync_context(context))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreate(stream: Out<Handle>) -> Code {
    on_device("hipStreamCreate", |sim, context| stream.set(sim.create_stream(context, 0)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreateWithFlags(stream: Out<Handle>, flags: u32) -> Code {
    on_device("hipStreamCreateWithFlags", |sim, context| {
        stream.set(sim.create_stream(context, flags)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamDestroy(stream: Handle) -> Code {
    call("hipStreamDestroy", |sim| sim.destroy_stream(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamQuery(stream: Handle) -> Code {
    on_stream("hipStreamQuery", stream, |sim, stream| {
        sim.expect_unlocked(stream);
        sim.query_stream(stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamSynchronize(stream: Handle) -> Code {
    on_stream("hipStreamSynchronize", stream, |sim, stream| {
        let locked = is_version_7(sim).then_some(stream);
        sim.holding(locked.as_slice(), |sim| sim.sync_stream(stream))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Code {
    on_stream("hipStreamWaitEvent", stream, |sim, stream| sim.wait_for_event(stream, event, flags))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventCreate(event: Out<Handle>) -> Code {
    on_device("hipEventCreate", |sim, context| event.set(sim.create_event(context, 0)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventCreateWithFlags(event: Out<Handle>, flags: u32) -> Code {
    on_device("hipEventCreateWithFlags", |sim, context| {
        event.set(sim.create_event(context, flags & !RELEASE_SCOPES)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventDestroy(event: Handle) -> Code {
    call("hipEventDestroy", |sim| sim.destroy_event(event))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventRecord(event: Handle, stream: Handle) -> Code {
    on_stream("hipEventRecord", stream, |sim, stream| sim.record_event(event, stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventQuery(event: Handle) -> Code {
    call("hipEventQuery", |sim| {
        sim.expect_unlocked(event);
        sim.query_event(event)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventSynchronize(event: Handle) -> Code {
    call("hipEventSynchronize", |sim| sim.holding(&[event], |sim| sim.sync_event(event)))
}

/// It locks `start` and then `end`, so two calls in opposite orders can deadlock.
#[unsafe(no_mangle)]
extern "C" fn hipEventElapsedTime(time: Out<f32>, start: Handle, end: Handle) -> Code {
    call("hipEventElapsedTime", |sim| {
        sim.holding(&[start], |sim| {
            if start != end {
                sim.pause();
                sim.expect_unlocked(end);
            }
            time.set(sim.elapsed(start, end)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamAddCallback(
    stream: Handle,
    function: Option<extern "C" fn(Handle, Code, u64)>,
    data: u64,
    flags: u32,
) -> Code {
    on_stream("hipStreamAddCallback", stream, |sim, resolved| {
        require(flags == 0, code::INVALID_VALUE)?;
        let function = function.ok_or(code::INVALID_VALUE)?;
        sim.enqueue(resolved, Work::Callback(Callback { function, stream, data }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamBeginCapture(stream: Handle, mode: i32) -> Code {
    on_stream("hipStreamBeginCapture", stream, |sim, stream| sim.begin_capture(stream, mode))
}

/// It gives no graph.
#[unsafe(no_mangle)]
extern "C" fn hipStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Code {
    on_stream("hipStreamEndCapture", stream, |sim, stream| {
        graph.set(0).and(sim.end_capture(stream))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipThreadExchangeStreamCaptureMode(mode: Out<i32>) -> Code {
    call("hipThreadExchangeStreamCaptureMode", |_| mode.set(exchange_capture_mode(mode.get()?)?))
}
