//! Device and pinned memory. Tenon's addresses are `CUdeviceptr`s.

use std::ffi::c_void;
use std::ptr;

use tenon_plugin_support::{Returned, drain};
use tenon_sdk::{Memory, MemoryInfo, MemoryKind, Result};

use crate::device::Gpu;
use crate::driver::api::*;
use crate::stream::Stream;

/// Pinned for the application's contexts too, and visible to kernels.
const PINNED: u32 = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;

impl Gpu {
    /// Queues a copy to or from `host`. `copy` makes the call for an offset and a length.
    #[inline(always)]
    fn queue_copy(
        &self,
        stream: &Stream,
        host: usize,
        length: usize,
        copy: impl Fn(&Api, CUstream, usize, usize) -> Returned<CUresult>,
    ) -> Result<()> {
        let queued = match self.registrations.splits(host, length) {
            false => stream.queue(|cu, on| copy(cu, on, 0, length)),
            true => self.queue_pieces(stream, host, length, copy),
        };
        queued.inspect_err(|_| drain(self, stream))
    }

    #[cold]
    fn queue_pieces(
        &self,
        stream: &Stream,
        host: usize,
        length: usize,
        copy: impl Fn(&Api, CUstream, usize, usize) -> Returned<CUresult>,
    ) -> Result<()> {
        let mut pieces = self.registrations.split(host, length);
        pieces.try_for_each(|(at, length)| stream.queue(|cu, on| copy(cu, on, at, length)))
    }
}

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

    #[inline(always)]
    unsafe fn copy_to_device(
        &self,
        stream: &Stream,
        to: u64,
        from: *const u8,
        length: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        self.queue_copy(stream, from.addr(), length, move |cu, on, at, length| unsafe {
            cu.cuMemcpyHtoDAsync_v2(to + at as u64, from.wrapping_add(at).cast(), length, on)
        })
    }

    #[inline(always)]
    unsafe fn copy_to_host(
        &self,
        stream: &Stream,
        to: *mut u8,
        from: u64,
        length: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        self.queue_copy(stream, to.addr(), length, move |cu, on, at, length| unsafe {
            cu.cuMemcpyDtoHAsync_v2(to.wrapping_add(at).cast(), from + at as u64, length, on)
        })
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
