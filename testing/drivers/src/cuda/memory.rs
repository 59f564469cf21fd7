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
    in_context("cuMemFree_v2", |sim, _| {
        let memory = sim.device_or_managed(address);
        sim.free(memory, address)
    })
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
        sim.enqueue(stream, Work::fill(to, value, 1, length))
    })
}

/// From pageable memory it returns once the bytes are staged, before they reach the device.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoD_v2(to: u64, from: u64, length: u64) -> Code {
    on_stream("cuMemcpyHtoD_v2", 0, |sim, stream| {
        if length == 0 || from == 0 || sim.is_in_arena(from) {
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
        sim.enqueue(stream, Work::fill(to, value, 1, length))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD16Async(to: u64, value: u16, count: u64, stream: Handle) -> Code {
    on_stream("cuMemsetD16Async", stream, |sim, stream| {
        sim.enqueue(stream, Work::fill(to, value, 2, count))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD32Async(to: u64, value: u32, count: u64, stream: Handle) -> Code {
    on_stream("cuMemsetD32Async", stream, |sim, stream| {
        sim.enqueue(stream, Work::fill(to, value, 4, count))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocManaged(address: Out<u64>, length: u64, flags: u32) -> Code {
    in_context("cuMemAllocManaged", |sim, context| {
        require(matches!(flags, 1 | 2), code::INVALID_VALUE)?;
        address.set(allocate(sim, context, Memory::Managed, length)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemHostRegister_v2(start: u64, length: u64, flags: u32) -> Code {
    in_context("cuMemHostRegister_v2", |sim, context| {
        require(flags < 16, code::INVALID_VALUE)?;
        // SAFETY: the caller lends the range until it unregisters it.
        unsafe { sim.register(context, start, length) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostUnregister(start: u64) -> Code {
    in_context("cuMemHostUnregister", |sim, _| sim.unregister(start))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostGetDevicePointer_v2(address: Out<u64>, host: u64, flags: u32) -> Code {
    in_context("cuMemHostGetDevicePointer_v2", |sim, _| {
        require(flags == 0, code::INVALID_VALUE)?;
        address.set(sim.device_address(host)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyPeerAsync(
    to: u64,
    to_context: Handle,
    from: u64,
    from_context: Handle,
    length: u64,
    stream: Handle,
) -> Code {
    on_stream("cuMemcpyPeerAsync", stream, |sim, stream| {
        for (context, address) in [(to_context, to), (from_context, from)] {
            require(sim.belongs_to(sim.usable(context)?, address), code::INVALID_VALUE)?;
        }
        sim.enqueue(stream, Work::Copy { to, from, length })
    })
}

/// Half of a `CUDA_MEMCPY2D`.
#[repr(C)]
struct Side {
    x: u64,
    y: u64,
    kind: u32,
    host: u64,
    device: u64,
    array: u64,
    pitch: u64,
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
struct Copy2D {
    from: Side,
    to: Side,
    extent: [u64; 2],
}

/// Within a device it may refuse a pitch that `cuMemAllocPitch` did not give, and so it does.
#[unsafe(no_mangle)]
extern "C" fn cuMemcpy2DAsync_v2(copy: Out<Copy2D>, stream: Handle) -> Code {
    const HOST: u32 = 1;
    const DEVICE: u32 = 2;
    on_stream("cuMemcpy2DAsync_v2", stream, |sim, stream| {
        let Copy2D { from, to, extent } = copy.get()?;
        let (work, alignment): (fn(_, _, _) -> _, _) = match (to.kind, from.kind) {
            (DEVICE, HOST) => (|to, from, length| Work::Upload { to, from, length }, 1),
            (HOST, DEVICE) => (|to, from, length| Work::Download { to, from, length }, 1),
            (DEVICE, DEVICE) => (|to, from, length| Work::Copy { to, from, length }, 512),
            _ => return Err(code::NOT_SUPPORTED),
        };
        let allowed = |pitch| (extent[0]..1 << 31).contains(&pitch) && pitch % alignment == 0;
        require(allowed(to.pitch) && allowed(from.pitch), code::INVALID_VALUE)?;
        let sides = [to, from].map(|it| {
            let base = if it.kind == HOST { it.host } else { it.device };
            (base + it.y * it.pitch + it.x, it.pitch)
        });
        common::copy_rows(sim, stream, sides, extent, work)
    })
}
