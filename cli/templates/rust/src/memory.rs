//! Allocations, copies and fills. Both kinds of memory are the host's own.

use std::alloc::{self, Layout};
use std::ptr;

use tenon_sdk::{Error, Memory, MemoryKind, Result, status};

use crate::device::Device;
use crate::stream::Stream;

pub const ALIGNMENT: usize = 64;

impl Device {
    fn layout(&self, length: u64) -> Result<Layout> {
        let layout = Layout::from_size_align(length as usize, ALIGNMENT).ok();
        layout.filter(|_| length <= self.memory_size).ok_or_else(|| out_of_memory(length))
    }
}

fn out_of_memory(length: u64) -> Error {
    Error::new(status::OUT_OF_MEMORY, format_args!("cannot allocate {length} bytes"))
}

impl Memory for Device {
    fn allocate(&self, _kind: MemoryKind, length: u64) -> Result<u64> {
        // SAFETY: the SDK never asks for a length of 0.
        let block = unsafe { alloc::alloc(self.layout(length)?) };
        if block.is_null() { Err(out_of_memory(length)) } else { Ok(block as u64) }
    }

    unsafe fn free(&self, _kind: MemoryKind, address: u64, length: u64) -> Result<()> {
        // SAFETY: `allocate` made the block with this layout.
        unsafe { alloc::dealloc(address as *mut u8, self.layout(length)?) };
        Ok(())
    }

    unsafe fn copy_to_device(
        &self,
        _: &Stream,
        to: u64,
        from: *const u8,
        length: usize,
    ) -> Result<()> {
        let _alone = self.transfers.lock();
        // SAFETY: the caller vouches for both ranges.
        unsafe { ptr::copy(from, to as *mut u8, length) };
        Ok(())
    }

    unsafe fn copy_to_host(&self, _: &Stream, to: *mut u8, from: u64, length: usize) -> Result<()> {
        let _alone = self.transfers.lock();
        // SAFETY: the caller vouches for both ranges.
        unsafe { ptr::copy(from as *const u8, to, length) };
        Ok(())
    }

    unsafe fn copy_on_device(&self, _: &Stream, to: u64, from: u64, length: usize) -> Result<()> {
        let _alone = self.transfers.lock();
        // SAFETY: the caller vouches for both ranges.
        unsafe { ptr::copy(from as *const u8, to as *mut u8, length) };
        Ok(())
    }

    unsafe fn fill(&self, _: &Stream, to: u64, value: u8, length: usize) -> Result<()> {
        let _alone = self.transfers.lock();
        // SAFETY: the caller vouches for the range.
        unsafe { ptr::write_bytes(to as *mut u8, value, length) };
        Ok(())
    }
}
