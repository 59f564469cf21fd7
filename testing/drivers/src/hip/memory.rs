//! Memory, copies and fills.

use tenon_sim_engine::code::{self, Code, Result, require};
use tenon_sim_engine::{Call, Handle, Memory, Work};

use super::{call, is_version_5, is_version_7, on_device, on_stream};
use crate::common;
use crate::pointers::Out;

const HOST_FLAGS: u32 = 0xe000_0007;
const COHERENT_AND_NOT: u32 = 0xc000_0000;

fn allocate(sim: &mut Call, context: Handle, memory: Memory, length: u64) -> Result<u64> {
    if length == 0 { Ok(0) } else { sim.allocate(context, memory, length) }
}

/// Unlike CUDA, HIP waits for the whole device before it frees. From 7 on it locks each stream.
fn wait_for_device(sim: &mut Call, context: Handle) -> Result {
    let locked = if is_version_7(sim) { sim.streams_of(context) } else { Vec::new() };
    sim.holding(&locked, |sim| sim.sync_context(context))
}

fn free(sim: &mut Call, memory: Memory, address: u64) -> Result {
    if address == 0 {
        return Ok(());
    }
    let context = sim.owner_of(memory, address);
    wait_for_device(sim, context)?;
    sim.free(memory, address)
}

/// A copy to or from pageable memory is synchronous, whatever the call's name, and locks the stream.
fn copy(sim: &mut Call, stream: Handle, work: Work) -> Result {
    let waits = match work {
        Work::Upload { from: host, length, .. } | Work::Download { to: host, length, .. } => {
            length > 0 && sim.is_pageable(host)
        }
        _ => false,
    };
    sim.enqueue(stream, work)?;
    if waits { sim.holding(&[stream], |sim| sim.sync_stream(stream)) } else { Ok(()) }
}

/// The work that a `hipMemcpyKind` means. With 4, the addresses tell.
fn directed(sim: &Call, to: u64, from: u64, length: u64, kind: i32) -> Result<Work> {
    match (kind, sim.is_in_arena(to), sim.is_in_arena(from)) {
        (1, ..) | (4, true, false) => Ok(Work::Upload { to, from, length }),
        (2, ..) | (4, false, true) => Ok(Work::Download { to, from, length }),
        (3, ..) | (4, true, true) => Ok(Work::Copy { to, from, length }),
        _ => Err(code::NOT_SUPPORTED),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetInfo(free: Out<u64>, total: Out<u64>) -> Code {
    on_device("hipMemGetInfo", |sim, context| common::memory_info(sim, context, free, total))
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc(address: Out<u64>, length: u64) -> Code {
    on_device("hipMalloc", |sim, context| {
        address.set(allocate(sim, context, Memory::Device, length)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostMalloc(address: Out<u64>, length: u64, flags: u32) -> Code {
    on_device("hipHostMalloc", |sim, context| {
        let known = flags & !HOST_FLAGS == 0 && flags & COHERENT_AND_NOT != COHERENT_AND_NOT;
        require(known, code::INVALID_VALUE)?;
        address.set(allocate(sim, context, Memory::Pinned, length)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipFree(address: u64) -> Code {
    call("hipFree", |sim| {
        let memory = sim.device_or_managed(address);
        free(sim, memory, address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostFree(address: u64) -> Code {
    call("hipHostFree", |sim| free(sim, Memory::Pinned, address))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyHtoDAsync(to: u64, from: u64, length: u64, stream: Handle) -> Code {
    on_stream("hipMemcpyHtoDAsync", stream, |sim, stream| {
        copy(sim, stream, Work::Upload { to, from, length })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyDtoHAsync(to: u64, from: u64, length: u64, stream: Handle) -> Code {
    on_stream("hipMemcpyDtoHAsync", stream, |sim, stream| {
        copy(sim, stream, Work::Download { to, from, length })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyDtoDAsync(to: u64, from: u64, length: u64, stream: Handle) -> Code {
    on_stream("hipMemcpyDtoDAsync", stream, |sim, stream| {
        sim.enqueue(stream, Work::Copy { to, from, length })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyAsync(to: u64, from: u64, length: u64, kind: i32, stream: Handle) -> Code {
    on_stream("hipMemcpyAsync", stream, |sim, stream| {
        let work = directed(sim, to, from, length, kind)?;
        copy(sim, stream, work)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy(to: u64, from: u64, length: u64, kind: i32) -> Code {
    on_stream("hipMemcpy", 0, |sim, stream| {
        let work = directed(sim, to, from, length, kind)?;
        sim.enqueue(stream, work)?;
        sim.sync_stream(stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD8Async(to: u64, value: u8, length: u64, stream: Handle) -> Code {
    on_stream("hipMemsetD8Async", stream, |sim, stream| {
        sim.enqueue(stream, Work::fill(to, value, 1, length))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetAsync(to: u64, value: i32, length: u64, stream: Handle) -> Code {
    on_stream("hipMemsetAsync", stream, |sim, stream| {
        sim.enqueue(stream, Work::fill(to, value as u8, 1, length))
    })
}

/// Despite its name, it does not wait.
#[unsafe(no_mangle)]
extern "C" fn hipMemset(to: u64, value: i32, length: u64) -> Code {
    on_stream("hipMemset", 0, |sim, stream| {
        sim.enqueue(stream, Work::fill(to, value as u8, 1, length))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD16Async(to: u64, value: u16, count: u64, stream: Handle) -> Code {
    on_stream("hipMemsetD16Async", stream, |sim, stream| {
        sim.enqueue(stream, Work::fill(to, value, 2, count))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD32Async(to: u64, value: u32, count: u64, stream: Handle) -> Code {
    on_stream("hipMemsetD32Async", stream, |sim, stream| {
        sim.enqueue(stream, Work::fill(to, value, 4, count))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocManaged(address: Out<u64>, length: u64, flags: u32) -> Code {
    on_device("hipMallocManaged", |sim, context| {
        require(matches!(flags, 1 | 2), code::INVALID_VALUE)?;
        address.set(allocate(sim, context, Memory::Managed, length)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipHostRegister(start: u64, length: u64, flags: u32) -> Code {
    on_device("hipHostRegister", |sim, context| {
        require(flags < 16, code::INVALID_VALUE)?;
        // SAFETY: the caller lends the range until it unregisters it.
        unsafe { sim.register(context, start, length) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostUnregister(start: u64) -> Code {
    call("hipHostUnregister", |sim| {
        let context = sim.registrar(start)?;
        wait_for_device(sim, context)?;
        sim.unregister(start)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostGetDevicePointer(address: Out<u64>, host: u64, flags: u32) -> Code {
    on_device("hipHostGetDevicePointer", |sim, _| {
        require(flags == 0, code::INVALID_VALUE)?;
        address.set(sim.device_address(host)?)
    })
}

/// It fills only the type: unregistered, host or device memory. ROCm 5 fails for the first.
#[unsafe(no_mangle)]
extern "C" fn hipPointerGetAttributes(attributes: Out<[u32; 8]>, address: u64) -> Code {
    call("hipPointerGetAttributes", |sim| {
        let kind = match (sim.is_pageable(address), sim.is_in_arena(address)) {
            (true, false) => 0,
            (false, _) => 1,
            (true, true) => 2,
        };
        require(kind != 0 || !is_version_5(sim), code::INVALID_VALUE)?;
        attributes.set([kind - u32::from(is_version_5(sim)), 0, 0, 0, 0, 0, 0, 0])
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyPeerAsync(
    to: u64,
    to_device: i32,
    from: u64,
    from_device: i32,
    length: u64,
    stream: Handle,
) -> Code {
    on_stream("hipMemcpyPeerAsync", stream, |sim, stream| {
        sim.hardware(to_device).and(sim.hardware(from_device))?;
        sim.enqueue(stream, Work::Copy { to, from, length })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2DAsync(
    to: u64,
    to_pitch: u64,
    from: u64,
    from_pitch: u64,
    width: u64,
    height: u64,
    kind: i32,
    stream: Handle,
) -> Code {
    on_stream("hipMemcpy2DAsync", stream, |sim, stream| {
        let allowed = |pitch| (width..1 << 31).contains(&pitch);
        require(allowed(to_pitch) && allowed(from_pitch), code::INVALID_PITCH)?;
        let (work, host): (fn(_, _, _) -> _, _) = match kind {
            1 => (|to, from, length| Work::Upload { to, from, length }, Some(from)),
            2 => (|to, from, length| Work::Download { to, from, length }, Some(to)),
            3 => (|to, from, length| Work::Copy { to, from, length }, None),
            _ => return Err(code::NOT_SUPPORTED),
        };
        let sides = [(to, to_pitch), (from, from_pitch)];
        common::copy_rows(sim, stream, sides, [width, height], work)?;
        match host.is_some_and(|host| sim.is_pageable(host)) {
            true => sim.holding(&[stream], |sim| sim.sync_stream(stream)),
            false => Ok(()),
        }
    })
}
