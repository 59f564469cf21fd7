//! Memory of both kinds is the host's heap, and an address is a pointer.

use std::{fs, ptr};

use tenon_sdk::{Error, Memory, MemoryInfo, MemoryKind, Result, status};

use crate::device::Device;
use crate::scheduler::Task;
use crate::stream::Stream;
use crate::transfer::Transfer;

pub(crate) const ALIGNMENT: usize = 64;

/// The machine's memory in bytes.
pub(crate) fn installed() -> u64 {
    bytes_in(libc::_SC_PHYS_PAGES)
}

/// What could be had without swapping. Without `/proc`, it leaves out the caches that Linux would
/// give up.
fn available() -> u64 {
    let report = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let line = report.lines().find_map(|line| line.strip_prefix("MemAvailable:"));
    let kibibytes = line.and_then(|line| line.strip_suffix("kB")?.trim().parse::<u64>().ok());
    kibibytes.map_or_else(|| bytes_in(libc::_SC_AVPHYS_PAGES), |it| it.saturating_mul(1024))
}

fn bytes_in(pages: libc::c_int) -> u64 {
    // SAFETY: `sysconf` touches no memory of ours.
    let [pages, size] = [pages, libc::_SC_PAGESIZE].map(|it| unsafe { libc::sysconf(it) });
    pages.max(0) as u64 * size as u64
}

fn pointer(address: u64) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

impl Device {
    /// # Safety
    ///
    /// The ranges are valid until the work has finished.
    #[inline]
    unsafe fn transfer(&self, stream: &Stream, transfer: Transfer) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        unsafe {
            match *stream {
                Stream::Immediate => transfer.run(),
                Stream::Queued(queue) => {
                    self.scheduler.submit(queue, Task::Transfer(transfer), &[])
                }
            }
        }
        Ok(())
    }
}

impl Memory for Device {
    /// `posix_memalign` bypasses glibc's per-thread cache, so this aligns a larger block instead,
    /// and keeps the distance to the block's start in the byte before the address.
    fn allocate(&self, _: MemoryKind, length: u64) -> Result<u64> {
        let possible = length <= self.memory_size;
        // SAFETY: `malloc` takes any size.
        let block =
            possible.then(|| unsafe { libc::malloc(length as usize + ALIGNMENT) }.cast::<u8>());
        let Some(block) = block.filter(|block| !block.is_null()) else {
            let message = format!("cannot allocate {length} of {} bytes", self.memory_size);
            return Err(Error::new(status::OUT_OF_MEMORY, message));
        };
        let distance = ALIGNMENT - block.addr() % ALIGNMENT;
        // SAFETY: the distance is from 1 to `ALIGNMENT`, which the block has to spare.
        unsafe { block.add(distance - 1).write(distance as u8) };
        Ok((block.expose_provenance() + distance) as u64)
    }

    unsafe fn free(&self, _: MemoryKind, address: u64, _: u64) -> Result<()> {
        let start = pointer(address);
        // SAFETY: `allocate` gave the address, and wrote the distance before it.
        unsafe { libc::free(start.sub(start.sub(1).read().into()).cast()) };
        Ok(())
    }

    #[inline]
    unsafe fn copy_to_device(
        &self,
        stream: &Stream,
        to: u64,
        from: *const u8,
        length: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        unsafe { self.transfer(stream, Transfer::Copy { to: pointer(to), from, length }) }
    }

    #[inline]
    unsafe fn copy_to_host(
        &self,
        stream: &Stream,
        to: *mut u8,
        from: u64,
        length: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        unsafe { self.transfer(stream, Transfer::Copy { to, from: pointer(from), length }) }
    }

    #[inline]
    unsafe fn copy_on_device(
        &self,
        stream: &Stream,
        to: u64,
        from: u64,
        length: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        unsafe { self.copy_to_host(stream, pointer(to), from, length) }
    }

    #[inline]
    unsafe fn fill(&self, stream: &Stream, to: u64, value: u8, length: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.transfer(stream, Transfer::Fill { to: pointer(to), value, length }) }
    }

    fn memory_info(&self) -> Result<MemoryInfo> {
        Ok(MemoryInfo::new(available(), self.memory_size))
    }
}
