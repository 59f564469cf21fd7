//! The standard extensions. Every device shares the host's memory, so most have little to do.
//!
//! `device-limits/1` is not offered: a kernel may run on its caller's stack, and uses the host's
//! heap.

use tenon_sdk::{
    Callback, Extensions, HostCallback, HostMemory, ManagedMemory, Memory, MemoryKind, PatternFill,
    PeerCopy, Result, Strided, StridedCopy,
};

use crate::device::Device;
use crate::memory::pointer;
use crate::scheduler::Task;
use crate::stream::Stream;
use crate::transfer::Transfer;

pub(crate) fn offered() -> Extensions<Device> {
    Extensions::new()
        .host_memory(true)
        .peer_copy(true)
        .host_callback(true)
        .managed_memory(true)
        .strided_copy(true)
        .pattern_fill(true)
}

impl HostMemory for Device {
    unsafe fn register_host(&self, _: *mut u8, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn unregister_host(&self, _: *mut u8, _: usize) -> Result<()> {
        Ok(())
    }

    fn device_address(&self, host: *const u8) -> Result<u64> {
        Ok(host.expose_provenance() as u64)
    }
}

impl PeerCopy for Device {
    unsafe fn copy_peer(
        &self,
        stream: &Stream,
        (_, to): (&Self, u64),
        (_, from): (&Self, u64),
        length: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the ranges, which any device can address.
        unsafe { self.copy_on_device(stream, to, from, length) }
    }
}

impl HostCallback for Device {
    unsafe fn enqueue_callback(&self, stream: &Stream, callback: Callback) -> Result<()> {
        // SAFETY: the caller vouches for one call, in the stream's order.
        unsafe { self.submit(stream, Task::Callback(callback), &[]) }
    }
}

impl ManagedMemory for Device {
    fn allocate_managed(&self, length: u64) -> Result<u64> {
        self.allocate(MemoryKind::Device, length)
    }

    unsafe fn free_managed(&self, address: u64, length: u64) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.free(MemoryKind::Device, address, length) }
    }
}

impl StridedCopy for Device {
    unsafe fn copy_strided(&self, stream: &Stream, copy: &Strided) -> Result<()> {
        // SAFETY: the caller vouches for the rows.
        unsafe { self.submit(stream, Task::Transfer(Transfer::Strided(*copy)), &[]) }
    }
}

impl PatternFill for Device {
    unsafe fn fill_pattern(
        &self,
        stream: &Stream,
        to: u64,
        pattern: &[u8],
        length: usize,
    ) -> Result<()> {
        let fill = Transfer::Pattern { to: pointer(to), length };
        // SAFETY: the caller vouches for the range.
        unsafe { self.submit(stream, Task::Transfer(fill), pattern) }
    }
}
