//! Device and pinned memory. Tenon's addresses are HIP's pointers.

use std::ptr;

use tenon_sdk::{Memory, MemoryInfo, MemoryKind, Result};

use crate::device::Gpu;
use crate::driver::api::{hipHostMallocCoherent, hipHostMallocMapped, hipHostMallocPortable};
use crate::stream::Stream;

/// Unless it is asked for, the environment decides whether a running kernel sees the host's writes.
const PINNED: u32 = hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent;

impl Memory for Gpu {
    fn allocate(&self, kind: MemoryKind, length: u64) -> Result<u64> {
        let length = tenon_plugin_support::allocation_length(length)?;
        let mut pointer = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        self.context.call(|hip| unsafe {
            match kind {
                MemoryKind::Device => hip.hipMalloc(&mut pointer, length),
                MemoryKind::Pinned => hip.hipHostMalloc(&mut pointer, length, PINNED),
            }
        })?;
        Ok(pointer as u64)
    }

    unsafe fn free(&self, kind: MemoryKind, address: u64, _: u64) -> Result<()> {
        // SAFETY: the caller vouches that this is an unused allocation of that kind.
        self.context.insist(|hip| unsafe {
            match kind {
                MemoryKind::Device => hip.hipFree(address as _),
                MemoryKind::Pinned => hip.hipHostFree(address as _),
            }
        })
    }

    unsafe fn copy_to_device(
        &self,
        stream: &Stream,
        to: u64,
        from: *const u8,
        length: usize,
    ) -> Result<()> {
        let (to, from, stream) = (to as _, from.cast_mut().cast(), stream.raw());
        // SAFETY: the caller vouches for both ranges. HIP only reads the source.
        self.context.call(|hip| unsafe { hip.hipMemcpyHtoDAsync(to, from, length, stream) })
    }

    unsafe fn copy_to_host(
        &self,
        stream: &Stream,
        to: *mut u8,
        from: u64,
        length: usize,
    ) -> Result<()> {
        let (to, from, stream) = (to.cast(), from as _, stream.raw());
        // SAFETY: the caller vouches for both ranges.
        self.context.call(|hip| unsafe { hip.hipMemcpyDtoHAsync(to, from, length, stream) })
    }

    unsafe fn copy_on_device(
        &self,
        stream: &Stream,
        to: u64,
        from: u64,
        length: usize,
    ) -> Result<()> {
        let (to, from, stream) = (to as _, from as _, stream.raw());
        // SAFETY: the caller vouches for both ranges.
        self.context.call(|hip| unsafe { hip.hipMemcpyDtoDAsync(to, from, length, stream) })
    }

    unsafe fn fill(&self, stream: &Stream, to: u64, value: u8, length: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.context
            .call(|hip| unsafe { hip.hipMemsetD8Async(to as _, value, length, stream.raw()) })
    }

    fn memory_info(&self) -> Result<MemoryInfo> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        self.context.call(|hip| unsafe { hip.hipMemGetInfo(&mut free, &mut total) })?;
        Ok(MemoryInfo::new(free as u64, total as u64))
    }
}
