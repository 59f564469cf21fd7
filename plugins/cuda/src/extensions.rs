//! The standard extensions.

use std::ffi::c_void;
use std::ptr;

use tenon_plugin_support::{Memset, Plane, allocation_length, drain, fill_pattern, planes};
use tenon_sdk::{
    Callback, DeviceLimits, Direction, Error, HostCallback, HostMemory, Limit, ManagedMemory,
    Memory, MemoryKind, PatternFill, PeerCopy, Result, Strided, StridedCopy, status,
};

use crate::device::Gpu;
use crate::driver::api::*;
use crate::stream::Stream;

/// The optional functions without which [`HostMemory`] is not offered.
pub const HOST_MEMORY_CALLS: [&str; 3] =
    ["cuMemHostRegister_v2", "cuMemHostUnregister", "cuMemHostGetDevicePointer_v2"];
const OFFERED: &str = "the extension is offered only if the driver has the function";

impl HostMemory for Gpu {
    unsafe fn register_host(&self, start: *mut u8, length: usize) -> Result<()> {
        let flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
        self.registrations.add(start.addr()..start.addr() + length, || {
            // SAFETY: the caller vouches for the range.
            self.context.call(|cu| unsafe {
                cu.cuMemHostRegister_v2(start.cast(), length, flags).expect(OFFERED)
            })?;
            Ok(self.context.clone())
        })
    }

    unsafe fn unregister_host(&self, start: *mut u8, _: usize) -> Result<()> {
        self.registrations.remove(start.addr(), |registrar| {
            // SAFETY: the range was registered in that context, and no device uses it any more.
            let result = registrar
                .release(|cu| unsafe { cu.cuMemHostUnregister(start.cast()).expect(OFFERED) });
            // Another device's loss must not pass for this one's.
            result.or_else(
                |error| if error.status() == status::DEVICE_LOST { Ok(()) } else { Err(error) },
            )
        })
    }

    fn device_address(&self, host: *const u8) -> Result<u64> {
        let (mut address, host) = (0, host.cast_mut().cast());
        // SAFETY: the driver only looks `host` up, and the other pointer is to a local.
        self.context.call(|cu| unsafe {
            cu.cuMemHostGetDevicePointer_v2(&mut address, host, 0).expect(OFFERED)
        })?;
        Ok(address)
    }
}

/// Peer access stays as the application has set it. Without it the driver copies through the host.
impl PeerCopy for Gpu {
    unsafe fn copy_peer(
        &self,
        stream: &Stream,
        (to_device, to): (&Self, u64),
        (from_device, from): (&Self, u64),
        length: usize,
    ) -> Result<()> {
        let (to_context, from_context) = (to_device.context.handle.0, from_device.context.handle.0);
        // SAFETY: the caller vouches for both ranges.
        self.context.check_with_peer(stream.submit(|cu, on| unsafe {
            match to_context == from_context {
                true => cu.cuMemcpyDtoDAsync_v2(to, from, length, on),
                false => cu.cuMemcpyPeerAsync(to, to_context, from, from_context, length, on),
            }
        })?)
    }
}

impl HostCallback for Gpu {
    unsafe fn enqueue_callback(&self, stream: &Stream, callback: Callback) -> Result<()> {
        // SAFETY: the caller vouches for the callback, which the driver calls once if it takes it.
        unsafe {
            self.context.callbacks.enqueue(callback, |function, data| {
                stream.queue(|cu, on| cu.cuStreamAddCallback(on, function, data, 0))
            })
        }
    }
}

impl ManagedMemory for Gpu {
    fn allocate_managed(&self, length: u64) -> Result<u64> {
        let (mut address, length) = (0, allocation_length(length)?);
        // SAFETY: the pointer is to a local.
        self.context.call(|cu| unsafe {
            cu.cuMemAllocManaged(&mut address, length, CU_MEM_ATTACH_GLOBAL)
        })?;
        Ok(address)
    }

    unsafe fn free_managed(&self, address: u64, length: u64) -> Result<()> {
        // SAFETY: the caller vouches for the allocation, which CUDA frees as it does device memory.
        unsafe { self.free(MemoryKind::Device, address, length) }
    }
}

impl StridedCopy for Gpu {
    unsafe fn copy_strided(&self, stream: &Stream, copy: &Strided) -> Result<()> {
        // SAFETY: the caller vouches for every row.
        let copied = planes(copy).try_for_each(|plane| unsafe {
            match self.copy_plane(stream, copy.direction, plane)? {
                true => Ok(()),
                false => plane.copy_rows(self, stream, copy.direction),
            }
        });
        copied.inspect_err(|_| drain(self, stream))
    }
}

impl Gpu {
    /// Queues a plane with one call, and says whether the driver took it. It refuses a pitch of
    /// 2 GiB, and within a device it may refuse any that it did not choose itself.
    unsafe fn copy_plane(
        &self,
        stream: &Stream,
        direction: Direction,
        plane: Plane,
    ) -> Result<bool> {
        let splits = |host, pitch| self.registrations.splits(host as usize, plane.span(pitch));
        let (to_kind, from_kind) = match direction {
            Direction::ToDevice if splits(plane.from, plane.from_pitch) => return Ok(false),
            Direction::ToHost if splits(plane.to, plane.to_pitch) => return Ok(false),
            Direction::ToDevice => (CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST),
            Direction::ToHost => (CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE),
            Direction::OnDevice => (CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE),
        };
        // Of each side's two addresses, the driver reads the one that its kind names.
        let copy = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: from_kind,
            srcHost: plane.from as *const c_void,
            srcDevice: plane.from,
            srcArray: ptr::null_mut(),
            srcPitch: plane.from_pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: to_kind,
            dstHost: plane.to as *mut c_void,
            dstDevice: plane.to,
            dstArray: ptr::null_mut(),
            dstPitch: plane.to_pitch,
            WidthInBytes: plane.width,
            Height: plane.height,
        };
        // SAFETY: the caller vouches for every row.
        let returned = stream.submit(|cu, on| unsafe { cu.cuMemcpy2DAsync_v2(&copy, on) })?;
        match returned.filter(|it| it.value != CUDA_ERROR_INVALID_VALUE) {
            Some(returned) => self.context.check(returned).map(|()| true),
            None => Ok(false),
        }
    }
}

impl PatternFill for Gpu {
    unsafe fn fill_pattern(
        &self,
        stream: &Stream,
        to: u64,
        pattern: &[u8],
        length: usize,
    ) -> Result<()> {
        let memset = |Memset { to, value, width, count }| {
            // SAFETY: each memset is within the range.
            stream.queue(|cu, on| unsafe {
                match width {
                    1 => cu.cuMemsetD8Async(to, value as u8, count, on),
                    2 => cu.cuMemsetD16Async(to, value as u16, count, on),
                    _ => cu.cuMemsetD32Async(to, value, count, on),
                }
            })
        };
        // SAFETY: the caller vouches for the range.
        unsafe { fill_pattern(self, stream, to, pattern, length, memset) }
    }
}

/// The limits are the primary context's, and so also the application's.
impl DeviceLimits for Gpu {
    fn limit(&self, limit: Limit) -> Result<u64> {
        let (mut value, limit) = (0, number_of(limit)?);
        // SAFETY: the pointer is to a local.
        self.context.call(|cu| unsafe { cu.cuCtxGetLimit(&mut value, limit) })?;
        Ok(value as u64)
    }

    fn set_limit(&self, limit: Limit, value: u64) -> Result<()> {
        let (limit, value) = (number_of(limit)?, allocation_length(value)?);
        // SAFETY: it takes no pointer.
        self.context.call(|cu| unsafe { cu.cuCtxSetLimit(limit, value) })
    }
}

fn number_of(limit: Limit) -> Result<CUlimit> {
    match limit {
        Limit::StackSize => Ok(CU_LIMIT_STACK_SIZE),
        Limit::HeapSize => Ok(CU_LIMIT_MALLOC_HEAP_SIZE),
        _ => Err(Error::new(status::UNSUPPORTED, format_args!("CUDA has no limit {limit:?}"))),
    }
}
