//! Device and pinned memory. Tenon's addresses are `CUdeviceptr`s.

use std::ffi::c_void;
use std::ptr;

use tenon_plugin_support::drain;
use tenon_sdk::{Memory, MemoryInfo, MemoryKind, Result};

use crate::device::Gpu;
use crate::driver::api::{CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE};
use crate::stream::Stream;

/// Pinned for the application's contexts too, and visible to kernels.
const PINNED: u32 = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;

impl Memory for Gpu {
    fn allocate(&self, kind: MemoryKind, length: u64) -> Result<u64> {
        let length = tenon_plugin_support::allocation_length(length)?;
        let (mut address, mut pointer) = (0, ptr::null_mut());
        // SAFETY: the pointers are to locals.
        self.context.call(|cu| unsafe {
            match kind {
                MemoryKind::Device => cu.cuMemAlloc_v2(&mut address, length),
                MemoryKind::Pinned => cu.cuMemHostAlloc(&mut pointer, length, PINNED),
            }
        })?;
        Ok(if kind == MemoryKind::Device { address } else { pointer as u64 })
    }

    unsafe fn free(&self, kind: MemoryKind, address: u64, _: u64) -> Result<()> {
        // SAFETY: the caller vouches that this is an unused allocation of that kind.
        self.context.release(|cu| unsafe {
            match kind {
                MemoryKind::Device => cu.cuMemFree_v2(address),
                MemoryKind::Pinned => cu.cuMemFreeHost(address as *mut c_void),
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
        let copied = self.registrations.split(from.addr(), length).try_for_each(|(at, length)| {
            let (to, from) = (to + at as u64, from.wrapping_add(at).cast());
            // SAFETY: the caller vouches for both ranges.
            stream.queue(|cu, on| unsafe { cu.cuMemcpyHtoDAsync_v2(to, from, length, on) })
        });
        copied.inspect_err(|_| drain(self, stream))
    }

    unsafe fn copy_to_host(
        &self,
        stream: &Stream,
        to: *mut u8,
        from: u64,
        length: usize,
    ) -> Result<()> {
        let copied = self.registrations.split(to.addr(), length).try_for_each(|(at, length)| {
            let (to, from) = (to.wrapping_add(at).cast(), from + at as u64);
            // SAFETY: the caller vouches for both ranges.
            stream.queue(|cu, on| unsafe { cu.cuMemcpyDtoHAsync_v2(to, from, length, on) })
        });
        copied.inspect_err(|_| drain(self, stream))
    }

    unsafe fn copy_on_device(
        &self,
        stream: &Stream,
        to: u64,
        from: u64,
        length: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        stream.queue(|cu, on| unsafe { cu.cuMemcpyDtoDAsync_v2(to, from, length, on) })
    }

    unsafe fn fill(&self, stream: &Stream, to: u64, value: u8, length: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        stream.queue(|cu, on| unsafe { cu.cuMemsetD8Async(to, value, length, on) })
    }

    fn memory_info(&self) -> Result<MemoryInfo> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        self.context.call(|cu| unsafe { cu.cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok(MemoryInfo::new(free as u64, total as u64))
    }
}
