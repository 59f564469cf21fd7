//! Memory, copies and fills.

use std::slice;

use tenon_sim_engine::code::{self, Code, Result, require};
use tenon_sim_engine::{Call, Handle, Memory, Work};

use super::{in_context, on_stream};
use crate::common;
use crate::pointers::Out;

fn allocate(sim: &mut Call, context: Handle, memory: Memory, length: u64) -> Result<u64> {
    require(length > 0, code::INVALID_VALUE)?;
    // Driver 535 has been seen to say this, and not "out of memory", of too much pinned memory.
    require(memory != Memory::Pinned || length < 1 << 40, code::OPERATING_SYSTEM)?;
    sim.allocate(context, memory, length)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) -> Code {
    in_context("cuMemGetInfo_v2", |sim, context| common::memory_info(sim, context, free, total))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, length: u64) -> Code {
    in_context("cuMemAlloc_v2", |sim, context| {
        address.set(allocate(sim, context, Memory::Device, length)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocHost_v2(address: Out<u64>, length: u64) -> Code {
    in_context("cuMemAllocHost_v2", |sim, context| {
        address.set(allocate(sim, context, Memory::Pinned, length)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(address: Out<u64>, length: u64, flags: u32) -> Code {
    in_context("cuMemHostAlloc", |sim, context| {
        require(flags < 8, code::INVALID_VALUE)?;
        address.set(allocate(sim, context, Memory::Pinned, length)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Code {
    in_context("cuMemFree_v2", |sim, _| sim.free(Memory::Device, address))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(address: u64) -> Code {
    in_context("cuMemFreeHost", |sim, _| sim.free(Memory::Pinned, address))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, length: u64, stream: Handle) -> Code {
    on_stream("cuMemcpyHtoDAsync_v2", stream, |sim, stream| {
        sim.enqueue(stream, Work::Upload { to, from, length })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, length: u64, stream: Handle) -> Code {
    on_stream("cuMemcpyDtoHAsync_v2", stream, |sim, stream| {
        sim.enqueue(stream, Work::Download { to, from, length })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, length: u64, stream: Handle) -> Code {
    on_stream("cuMemcpyDtoDAsync_v2", stream, |sim, stream| {
        sim.enqueue(stream, Work::Copy { to, from, length })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(to: u64, value: u8, length: u64, stream: Handle) -> Code {
    on_stream("cuMemsetD8Async", stream, |sim, stream| {
        sim.enqueue(stream, Work::Fill { to, value, length })
    })
}

/// From pageable memory it returns once the bytes are staged, before they reach the device.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoD_v2(to: u64, from: u64, length: u64) -> Code {
    on_stream("cuMemcpyHtoD_v2", 0, |sim, stream| {
        if length == 0 || from == 0 || sim.is_managed(from) {
            sim.enqueue(stream, Work::Upload { to, from, length })?;
            return sim.sync_stream(stream);
        }
        // SAFETY: the caller passed that many bytes.
        let bytes = unsafe { slice::from_raw_parts(from as _, length as usize) }.to_vec();
        sim.sync_stream(stream)?;
        sim.enqueue(stream, Work::Staged { to, bytes })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoH_v2(to: u64, from: u64, length: u64) -> Code {
    on_stream("cuMemcpyDtoH_v2", 0, |sim, stream| {
        sim.enqueue(stream, Work::Download { to, from, length })?;
        sim.sync_stream(stream)
    })
}

/// Despite its name, it does not wait.
#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoD_v2(to: u64, from: u64, length: u64) -> Code {
    on_stream("cuMemcpyDtoD_v2", 0, |sim, stream| {
        sim.enqueue(stream, Work::Copy { to, from, length })
    })
}

/// Despite its name, it does not wait.
#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8_v2(to: u64, value: u8, length: u64) -> Code {
    on_stream("cuMemsetD8_v2", 0, |sim, stream| {
        sim.enqueue(stream, Work::Fill { to, value, length })
    })
}
