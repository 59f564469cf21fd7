//! Memory, copies and fills.

use tenon_sim_engine::code::{self, Code, Result, require};
use tenon_sim_engine::{Call, Handle, Memory, Work};

use super::{call, on_device, on_stream};
use crate::common;
use crate::pointers::Out;

const HOST_FLAGS: u32 = 0xe000_0007;
const COHERENT_AND_NOT: u32 = 0xc000_0000;

fn allocate(sim: &mut Call, context: Handle, memory: Memory, length: u64) -> Result<u64> {
    if length == 0 { Ok(0) } else { sim.allocate(context, memory, length) }
}

/// Unlike CUDA, it always waits for the whole device.
fn free(sim: &mut Call, memory: Memory, address: u64) -> Result {
    if address == 0 {
        return Ok(());
    }
    let context = sim.owner_of(memory, address);
    sim.sync_context(context)?;
    sim.free(memory, address)
}

/// A copy to or from pageable memory is synchronous, whatever the call's name.
fn copy(sim: &mut Call, stream: Handle, work: Work) -> Result {
    let waits = match work {
        Work::Upload { from: host, length, .. } | Work::Download { to: host, length, .. } => {
            length > 0 && !sim.is_pinned(host)
        }
        _ => false,
    };
    sim.enqueue(stream, work)?;
    if waits { sim.sync_stream(stream) } else { Ok(()) }
}

/// The work that a `hipMemcpyKind` means. With 4, the addresses tell.
fn directed(sim: &Call, to: u64, from: u64, length: u64, kind: i32) -> Result<Work> {
    match (kind, sim.is_managed(to), sim.is_managed(from)) {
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
    call("hipFree", |sim| free(sim, Memory::Device, address))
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
        sim.enqueue(stream, Work::Fill { to, value, length })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetAsync(to: u64, value: i32, length: u64, stream: Handle) -> Code {
    on_stream("hipMemsetAsync", stream, |sim, stream| {
        sim.enqueue(stream, Work::Fill { to, value: value as u8, length })
    })
}

/// Despite its name, it does not wait.
#[unsafe(no_mangle)]
extern "C" fn hipMemset(to: u64, value: i32, length: u64) -> Code {
    on_stream("hipMemset", 0, |sim, stream| {
        sim.enqueue(stream, Work::Fill { to, value: value as u8, length })
    })
}
