//! Device and pinned memory. Tenon's addresses are HIP's pointers.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;

use tenon_plugin_support::{Memset, Returned, allocation_length, drain, repeat};
use tenon_sdk::{Memory, MemoryInfo, MemoryKind, Result, Streams};

use crate::device::Gpu;
use crate::driver::api::*;
use crate::stream::Stream;

/// Unless it is asked for, the environment decides whether a running kernel sees the host's writes.
const PINNED: u32 = hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent;

/// A pitch that HIP accepts.
const LONGEST_ROW: usize = 1 << 30;

impl Memory for Gpu {
    fn allocate(&self, kind: MemoryKind, length: u64) -> Result<u64> {
        let (mut pointer, length) = (ptr::null_mut(), allocation_length(length)?);
        // SAFETY: the pointer is to a local.
        unsafe {
            match kind {
                MemoryKind::Device => self.context.call(|hip| hip.hipMalloc(&mut pointer, length)),
                MemoryKind::Pinned => {
                    self.map(|hip| hip.hipHostMalloc(&mut pointer, length, PINNED))
                }
            }
        }?;
        Ok(pointer as u64)
    }

    unsafe fn free(&self, kind: MemoryKind, address: u64, _: u64) -> Result<()> {
        // SAFETY: the caller vouches that this is an unused allocation of that kind.
        unsafe {
            match kind {
                MemoryKind::Device => self.release_memory(|hip| hip.hipFree(address as _)),
                MemoryKind::Pinned => self.unmap(|hip| hip.hipHostFree(address as _)),
            }
        }
    }

    unsafe fn copy_to_device(
        &self,
        stream: &Stream,
        to: u64,
        from: *const u8,
        length: usize,
    ) -> Result<()> {
        let mut pieces = self.context.mapped.registrations.split(from.addr(), length);
        self.drain_on_failure(stream, || {
            pieces.try_for_each(|(at, length)| {
                let (to, from) = ((to + at as u64) as _, from.wrapping_add(at).cast_mut().cast());
                if self.must_copy_as_row(from)? {
                    // SAFETY: the caller vouches for both ranges.
                    return unsafe {
                        self.copy_as_row(stream, to, from, length, hipMemcpyHostToDevice)
                    };
                }
                // SAFETY: the caller vouches for both ranges. HIP only reads the source.
                self.context.check(self.copy_with_host(stream, from, |hip, on| unsafe {
                    hip.hipMemcpyHtoDAsync(to, from, length, on)
                })?)
            })
        })
    }

    unsafe fn copy_to_host(
        &self,
        stream: &Stream,
        to: *mut u8,
        from: u64,
        length: usize,
    ) -> Result<()> {
        let mut pieces = self.context.mapped.registrations.split(to.addr(), length);
        self.drain_on_failure(stream, || {
            pieces.try_for_each(|(at, length)| {
                let (to, from) = (to.wrapping_add(at).cast(), (from + at as u64) as _);
                if self.must_copy_as_row(to)? {
                    // SAFETY: the caller vouches for both ranges.
                    return unsafe {
                        self.copy_as_row(stream, to, from, length, hipMemcpyDeviceToHost)
                    };
                }
                // SAFETY: the caller vouches for both ranges.
                self.context.check(self.copy_with_host(stream, to, |hip, on| unsafe {
                    hip.hipMemcpyDtoHAsync(to, from, length, on)
                })?)
            })
        })
    }

    unsafe fn copy_on_device(
        &self,
        stream: &Stream,
        to: u64,
        from: u64,
        length: usize,
    ) -> Result<()> {
        let (to, from) = (to as _, from as _);
        // SAFETY: the caller vouches for both ranges.
        unsafe {
            if self.context.mapped.has_aliases.load(SeqCst) {
                return self.copy_as_row(stream, to, from, length, hipMemcpyDeviceToDevice);
            }
            stream.queue(|hip, on| hip.hipMemcpyDtoDAsync(to, from, length, on))
        }
    }

    unsafe fn fill(&self, stream: &Stream, to: u64, value: u8, length: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.memset(stream, Memset { to, value: value.into(), width: 1, count: length }) }
    }

    fn memory_info(&self) -> Result<MemoryInfo> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        self.context.call(|hip| unsafe { hip.hipMemGetInfo(&mut free, &mut total) })?;
        Ok(MemoryInfo::new(free as u64, total as u64))
    }
}

impl Gpu {
    fn must_copy_as_row(&self, host: *const c_void) -> Result<bool> {
        Ok(self.context.mapped.has_aliases.load(SeqCst) && !self.is_pageable(host)?)
    }

    /// Before 6.3, HIP gives the CPU a plain copy whose sides are both pinned or registered, and
    /// crashes if one is at an address that only the GPU has. The GPU makes a two-dimensional copy
    /// whose pitch is a multiple of 4.
    ///
    /// # Safety
    ///
    /// Both ranges are valid until the work has finished.
    unsafe fn copy_as_row(
        &self,
        stream: &Stream,
        to: *mut c_void,
        from: *mut c_void,
        length: usize,
        kind: hipMemcpyKind,
    ) -> Result<()> {
        (0..length).step_by(LONGEST_ROW).try_for_each(|at| {
            let (to, from) = (to.wrapping_byte_add(at), from.wrapping_byte_add(at));
            let width = LONGEST_ROW.min(length - at);
            let pitch = width.next_multiple_of(4);
            // SAFETY: the row is within both ranges.
            let copy = |hip: &Api, on| unsafe {
                hip.hipMemcpy2DAsync(to, pitch, from, pitch, width, 1, kind, on)
            };
            let host = [(hipMemcpyHostToDevice, from), (hipMemcpyDeviceToHost, to)];
            self.context.check(match host.into_iter().find(|it| it.0 == kind) {
                Some((_, host)) => self.copy_with_host(stream, host, copy)?,
                None => stream.submit(copy)?,
            })
        })
    }

    /// Before 6.3, HIP rounds a fill's offset in a registered range to whole words, though the range
    /// may start anywhere. Once one does, each fill sets single bytes and repeats them with copies.
    ///
    /// # Safety
    ///
    /// The range is valid until the work has finished.
    pub unsafe fn memset(
        &self,
        stream: &Stream,
        Memset { to, value, width, count }: Memset,
    ) -> Result<()> {
        // SAFETY: each call stays within the range.
        unsafe {
            if self.context.mapped.misplaces_fills.load(SeqCst) {
                for (at, &byte) in (to..).zip(&value.to_le_bytes()[..width]) {
                    stream.queue(|hip, on| hip.hipMemsetD8Async(at as _, byte, 1, on))?;
                }
                return repeat(self, stream, to, width, width * count);
            }
            stream.queue(|hip, on| match width {
                1 => hip.hipMemsetD8Async(to as _, value as u8, count, on),
                2 => hip.hipMemsetD16Async(to as _, value as u16, count, on),
                _ => hip.hipMemsetD32Async(to as _, value as c_int, count, on),
            })
        }
    }

    /// Makes a call that lets kernels reach some host memory.
    pub fn map(&self, call: impl FnOnce(&Api) -> Returned<hipError_t>) -> Result<()> {
        self.context.call(call).inspect(|()| _ = self.context.mapped.count.fetch_add(1, SeqCst))
    }

    /// Makes the call that undoes one of [`map`](Self::map).
    pub fn unmap(&self, call: impl FnOnce(&Api) -> Returned<hipError_t>) -> Result<()> {
        self.release_memory(call).inspect(|()| _ = self.context.mapped.count.fetch_sub(1, SeqCst))
    }

    /// Makes one call that copies to or from `host`, and gives what HIP returned.
    ///
    /// A copy with pageable memory is synchronous, but ROCm 7 gives up its wait after a fault. So
    /// there the copy runs alone on its stream, and a kernel's fault never finds it unfinished.
    pub fn copy_with_host(
        &self,
        stream: &Stream,
        host: *mut c_void,
        call: impl FnOnce(&Api, hipStream_t) -> Returned<hipError_t>,
    ) -> Result<Returned<hipError_t>> {
        let alone = self.context.driver.keeps_queue_errors() && self.is_pageable(host)?;
        if alone {
            self.sync_stream(stream)?;
        }
        let returned =
            self.context.enter(|hip| stream.queue.submit_host_copy(|on| call(hip, on)))?;
        if alone && returned.value == hipSuccess {
            self.sync_stream(stream)?;
        }
        Ok(returned)
    }

    /// Runs calls that use host memory. If they fail, none of their work is left on the stream.
    pub fn drain_on_failure(
        &self,
        stream: &Stream,
        calls: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let before = stream.queue.progress.latest();
        calls().inspect_err(|_| {
            if stream.queue.progress.latest() != before {
                drain(self, stream);
            }
        })
    }

    /// Whether HIP has neither pinned nor registered the memory at an address.
    pub fn is_pageable(&self, host: *const c_void) -> Result<bool> {
        let (driver, mut attributes) = (&self.context.driver, hipPointerAttribute_t::default());
        // SAFETY: HIP only looks `host` up, and the other pointer is to a local.
        let returned = unsafe { driver.api.hipPointerGetAttributes(&mut attributes, host) };
        // ROCm 5 says so by failing, and numbers the kinds of memory otherwise.
        if driver.release < (6, 0) && returned.value == hipErrorInvalidValue {
            driver.forget_error();
            return Ok(true);
        }
        self.context.check(returned)?;
        let bytes = attributes.map(u64::to_ne_bytes);
        let kind = &bytes.as_flattened()[MEMORY_TYPE_OFFSET..];
        Ok(driver.release >= (6, 0) && kind.starts_with(&hipMemoryTypeUnregistered.to_ne_bytes()))
    }
}
