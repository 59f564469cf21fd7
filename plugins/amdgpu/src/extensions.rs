//! The standard extensions.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use tenon_plugin_support::{Plane, allocation_length, fill_pattern, planes};
use tenon_sdk::{
    Callback, DeviceLimits, Direction, Error, HostCallback, HostMemory, Limit, ManagedMemory,
    PatternFill, PeerCopy, Result, Strided, StridedCopy, status,
};

use crate::device::Gpu;
use crate::driver::api::*;
use crate::event::Record;
use crate::stream::Stream;

impl HostMemory for Gpu {
    unsafe fn register_host(&self, start: *mut u8, length: usize) -> Result<()> {
        self.context.mapped.registrations.add(start.addr()..start.addr() + length, || {
            // HIP would take such a range, and later lose track of the first owner's.
            for end in [start, start.wrapping_add(length - 1)] {
                if !self.is_pageable(end.cast())? {
                    let message = format!("HIP has already pinned or registered {end:p}");
                    return Err(Error::new(status::INVALID_ARGUMENT, message));
                }
            }
            if self.context.driver.release < (6, 3) && !start.cast::<u64>().is_aligned() {
                self.context.mapped.misplaces_fills.store(true, Relaxed);
            }
            let flags = hipHostRegisterPortable | hipHostRegisterMapped;
            // SAFETY: the caller vouches for the range.
            self.map(|hip| unsafe { hip.hipHostRegister(start.cast(), length, flags) })
        })
    }

    unsafe fn unregister_host(&self, start: *mut u8, _: usize) -> Result<()> {
        self.context.mapped.registrations.remove(start.addr(), |()| {
            // SAFETY: the range is registered, and no device uses it any more.
            self.unmap(|hip| unsafe { hip.hipHostUnregister(start.cast()) })
        })
    }

    fn device_address(&self, host: *const u8) -> Result<u64> {
        let (mut address, host) = (ptr::null_mut(), host.cast_mut().cast());
        // SAFETY: HIP only looks `host` up, and the other pointer is to a local.
        self.context.call(|hip| unsafe { hip.hipHostGetDevicePointer(&mut address, host, 0) })?;
        if self.context.driver.release < (6, 3) && address != host {
            self.context.mapped.has_aliases.store(true, Relaxed);
        }
        Ok(address as u64)
    }
}

/// Peer access stays as the application has set it. Without it HIP may copy through the host.
impl PeerCopy for Gpu {
    unsafe fn copy_peer(
        &self,
        stream: &Stream,
        (to_device, to): (&Self, u64),
        (from_device, from): (&Self, u64),
        length: usize,
    ) -> Result<()> {
        let (to_ordinal, from_ordinal) = (to_device.context.ordinal, from_device.context.ordinal);
        // SAFETY: the caller vouches for both ranges.
        stream.queue(|hip, on| unsafe {
            hip.hipMemcpyPeerAsync(to as _, to_ordinal, from as _, from_ordinal, length, on)
        })
    }
}

impl HostCallback for Gpu {
    unsafe fn enqueue_callback(&self, stream: &Stream, callback: Callback) -> Result<()> {
        if self.context.driver.keeps_markers() {
            Record::new(&self.context, &stream.queue, hipEventDisableTiming)?;
        }
        // SAFETY: the caller vouches for the callback, which HIP calls once if it takes it.
        unsafe {
            self.context.callbacks.enqueue(callback, |function, data| {
                stream.queue(|hip, on| hip.hipStreamAddCallback(on, function, data, 0))
            })
        }
    }
}

impl ManagedMemory for Gpu {
    fn allocate_managed(&self, length: u64) -> Result<u64> {
        let (mut pointer, length) = (ptr::null_mut(), allocation_length(length)?);
        // SAFETY: the pointer is to a local.
        self.map(|hip| unsafe { hip.hipMallocManaged(&mut pointer, length, hipMemAttachGlobal) })?;
        Ok(pointer as u64)
    }

    unsafe fn free_managed(&self, address: u64, _: u64) -> Result<()> {
        // SAFETY: the caller vouches that this is an unused allocation.
        self.unmap(|hip| unsafe { hip.hipFree(address as _) })
    }
}

impl StridedCopy for Gpu {
    unsafe fn copy_strided(&self, stream: &Stream, copy: &Strided) -> Result<()> {
        let copy_planes = || {
            // SAFETY: the caller vouches for every row.
            planes(copy).try_for_each(|plane| unsafe {
                match self.copy_plane(stream, copy.direction, plane)? {
                    true => Ok(()),
                    false => plane.copy_rows(self, stream, copy.direction),
                }
            })
        };
        self.drain_on_failure(stream, copy_planes)
    }
}

impl Gpu {
    /// Queues a plane with one call, and says whether HIP took it. It refuses a pitch of 2 GiB.
    unsafe fn copy_plane(
        &self,
        stream: &Stream,
        direction: Direction,
        plane: Plane,
    ) -> Result<bool> {
        let Plane { to_pitch, from_pitch, width, height, .. } = plane;
        // HIP would make it of plain copies, which may crash: see `copy_as_row`.
        if self.context.mapped.has_aliases.load(Relaxed) && (to_pitch | from_pitch) % 4 != 0 {
            return Ok(false);
        }
        let (to, from) = (plane.to as *mut c_void, plane.from as *mut c_void);
        let (kind, host) = match direction {
            Direction::ToDevice => (hipMemcpyHostToDevice, Some((from, from_pitch))),
            Direction::ToHost => (hipMemcpyDeviceToHost, Some((to, to_pitch))),
            Direction::OnDevice => (hipMemcpyDeviceToDevice, None),
        };
        // SAFETY: the caller vouches for every row.
        let copy = |hip: &Api, on| unsafe {
            hip.hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, on)
        };
        let registrations = &self.context.mapped.registrations;
        let returned = match host {
            Some((host, pitch)) if registrations.splits(host.addr(), plane.span(pitch)) => {
                return Ok(false);
            }
            Some((host, _)) => self.copy_with_host(stream, host, copy)?,
            None => stream.submit(copy)?,
        };
        let refused = [hipErrorInvalidValue, hipErrorInvalidPitchValue].contains(&returned.value);
        self.context
            .check(returned)
            .map(|()| true)
            .or_else(|error| if refused { Ok(false) } else { Err(error) })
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
        // SAFETY: the caller vouches for the range, and each memset is within it.
        unsafe { fill_pattern(self, stream, to, pattern, length, |it| self.memset(stream, it)) }
    }
}

/// The limits are the device's, and so also the application's.
impl DeviceLimits for Gpu {
    fn limit(&self, limit: Limit) -> Result<u64> {
        let (mut value, limit) = (0, number_of(limit)?);
        // SAFETY: the pointer is to a local.
        self.context.call(|hip| unsafe { hip.hipDeviceGetLimit(&mut value, limit) })?;
        Ok(value as u64)
    }

    fn set_limit(&self, limit: Limit, value: u64) -> Result<()> {
        let (limit, value) = (number_of(limit)?, allocation_length(value)?);
        // SAFETY: it takes no pointer.
        self.context.call(|hip| unsafe {
            hip.hipDeviceSetLimit(limit, value).expect("offered only if HIP has the function")
        })
    }
}

fn number_of(limit: Limit) -> Result<hipLimit_t> {
    match limit {
        Limit::StackSize => Ok(hipLimitStackSize),
        Limit::HeapSize => Ok(hipLimitMallocHeapSize),
        _ => Err(Error::new(status::UNSUPPORTED, format_args!("HIP has no limit {limit:?}"))),
    }
}
