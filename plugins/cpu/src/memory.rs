//! Memory of both kinds is the host's heap, and an address is a pointer.

use std::fs::File;
use std::io::Read;
use std::ptr::{self, NonNull};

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
    // On the stack, since a caller may ask because the heap is full. The line is the third.
    let mut report = [0; 512];
    let length = File::open("/proc/meminfo").and_then(|mut file| file.read(&mut report));
    let report = str::from_utf8(&report[..length.unwrap_or(0)]).unwrap_or_default();
    let line = report.lines().find_map(|line| line.strip_prefix("MemAvailable:"));
    let kibibytes = line.and_then(|line| line.strip_suffix("kB")?.trim().parse::<u64>().ok());
    kibibytes.map_or_else(|| bytes_in(libc::_SC_AVPHYS_PAGES), |it| it.saturating_mul(1024))
}

fn bytes_in(pages: libc::c_int) -> u64 {
    // SAFETY: `sysconf` touches no memory of ours.
    let [pages, size] = [pages, libc::_SC_PAGESIZE].map(|it| unsafe { libc::sysconf(it) });
    pages.max(0) as u64 * size as u64
}

#[inline]
pub(crate) fn pointer(address: u64) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

/// `posix_memalign` bypasses glibc's per-thread cache, so this aligns a larger block instead, and
/// keeps the distance to the block's start in the byte before the address.
#[inline]
fn allocate_padded(length: usize) -> Option<*mut u8> {
    // SAFETY: `malloc` takes any size.
    let block = NonNull::new(unsafe { libc::malloc(length + ALIGNMENT) })?.as_ptr().cast::<u8>();
    let distance = ALIGNMENT - block.addr() % ALIGNMENT;
    // SAFETY: the distance is from 1 to `ALIGNMENT`, which the block has to spare.
    unsafe {
        block.add(distance - 1).write(distance as u8);
        Some(block.add(distance))
    }
}

/// With no padding, in which a memory checker would miss a stray access.
fn allocate_exact(length: usize) -> Option<*mut u8> {
    let mut block = ptr::null_mut();
    // SAFETY: the alignment is a power of two, and a multiple of a pointer's size.
    (unsafe { libc::posix_memalign(&mut block, ALIGNMENT, length) } == 0).then_some(block.cast())
}

impl Memory for Device {
    fn allocate(&self, _: MemoryKind, length: u64) -> Result<u64> {
        let start = match self.settings.memory_checker {
            _ if length > self.memory_size => None,
            None => allocate_padded(length as usize),
            Some(_) => allocate_exact(length as usize),
        };
        start.map(|start| start.expose_provenance() as u64).ok_or_else(|| {
            let total = self.memory_size;
            Error::new(
                status::OUT_OF_MEMORY,
                format_args!("cannot allocate {length} of {total} bytes"),
            )
        })
    }

    unsafe fn free(&self, _: MemoryKind, address: u64, _: u64) -> Result<()> {
        let start = pointer(address);
        // SAFETY: `allocate` gave the address, and if it was padded, wrote the distance before it.
        unsafe {
            let padded = self.settings.memory_checker.is_none();
            libc::free(start.sub(if padded { start.sub(1).read().into() } else { 0 }).cast());
        }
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
        unsafe {
            self.submit(
                stream,
                Task::Transfer(Transfer::Copy { to: pointer(to), from, length }),
                &[],
            )
        }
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
        unsafe {
            self.submit(
                stream,
                Task::Transfer(Transfer::Copy { to, from: pointer(from), length }),
                &[],
            )
        }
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
        unsafe {
            self.submit(
                stream,
                Task::Transfer(Transfer::Fill { to: pointer(to), value, length }),
                &[],
            )
        }
    }

    fn memory_info(&self) -> Result<MemoryInfo> {
        Ok(MemoryInfo::new(available(), self.memory_size))
    }
}
