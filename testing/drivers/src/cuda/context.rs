//! Contexts, and each thread's stack of them.

use std::cell::Cell;

use tenon_sim_engine::code::{self, Code, Result};
use tenon_sim_engine::{Call, Handle, misuse};

use super::{call, in_context};
use crate::common;
use crate::pointers::Out;

const DEEPEST: usize = 32;

thread_local! {
    // Not a `Vec`, whose destructor would run before the exit handlers that still need it.
    static STACK: Cell<([Handle; DEEPEST], usize)> = const { Cell::new(([0; DEEPEST], 0)) };
}

pub fn current() -> Option<Handle> {
    let (stack, depth) = STACK.get();
    stack[..depth].last().copied()
}

fn push(sim: &Call, context: Handle) -> Result {
    let (mut stack, depth) = STACK.get();
    if sim.device_of(context).is_err() {
        misuse!("{context:#x} is not a live context");
    }
    if depth == DEEPEST {
        misuse!("{DEEPEST} contexts have been pushed and not popped");
    }
    stack[depth] = context;
    STACK.set((stack, depth + 1));
    Ok(())
}

fn pop() -> Option<Handle> {
    let (top, (stack, depth)) = (current()?, STACK.get());
    STACK.set((stack, depth - 1));
    Some(top)
}

fn release_primary(sim: &mut Call, device: i32) -> Result {
    let context = sim.primary_context(device)?;
    sim.release_context(context);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Code {
    call("cuDevicePrimaryCtxRetain", |sim| context.set(sim.retain_primary_context(device)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Code {
    call("cuDevicePrimaryCtxRelease_v2", |sim| release_primary(sim, device))
}

/// Not a decoy, because `cust` binds it. A plugin must still take the `_v2`.
#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease(device: i32) -> Code {
    call("cuDevicePrimaryCtxRelease", |sim| {
        tenon_sim_engine::note("used an old version of the call");
        release_primary(sim, device)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v2(context: Out<Handle>, _flags: u32, device: i32) -> Code {
    call("cuCtxCreate_v2", |sim| {
        let created = sim.create_context(device)?;
        push(sim, created).and(context.set(created))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxDestroy_v2(context: Handle) -> Code {
    call("cuCtxDestroy_v2", |sim| {
        if sim.device_of(context).and_then(|device| sim.primary_context(device)) == Ok(context) {
            return Err(code::INVALID_CONTEXT);
        }
        sim.release_context(context);
        if current() == Some(context) {
            pop();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Code {
    call("cuCtxPushCurrent_v2", |sim| push(sim, context))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Code {
    call("cuCtxPopCurrent_v2", |_| context.offer(pop().ok_or(code::INVALID_CONTEXT)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Code {
    call("cuCtxSetCurrent", |sim| {
        pop();
        if context == 0 { Ok(()) } else { push(sim, context) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Code {
    call("cuCtxGetCurrent", |_| context.set(current().unwrap_or(0)))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: Out<i32>) -> Code {
    call("cuCtxGetDevice", |sim| {
        device.set(sim.device_of(current().ok_or(code::INVALID_CONTEXT)?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Code {
    in_context("cuCtxSynchronize", |sim, context| sim.sync_context(context))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetLimit(value: Out<u64>, which: i32) -> Code {
    in_context("cuCtxGetLimit", |sim, context| value.set(*sim.limit(context, which)?.0))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetLimit(which: i32, value: u64) -> Code {
    in_context("cuCtxSetLimit", |sim, context| common::set_limit(sim, context, which, value))
}
