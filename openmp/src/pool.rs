//! Device storage for mapped and private items.
//!
//! The runtime's allocator updates a table that every thread reads, so each thread keeps a few of
//! the small blocks that it has freed, by size. A GPU's allocator is far slower still, so there the
//! threads also share a reserve of blocks of any size.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ops::Range;
use std::sync::Mutex;

use tenon_abi::{DEVICE_CPU, DeviceInfo, MEMORY_DEVICE, status};
use tenon_capi_client::{Device, Result};
use tenon_openmp_mapping::PerThread;

use crate::once::lock;
use crate::settings;

/// Two cache lines, so that threads' blocks never share one.
const SMALLEST: usize = 128;
const LARGEST_SMALL: usize = 1 << 20;
const SIZES: usize = (LARGEST_SMALL / SMALLEST).ilog2() as usize + 1;
/// A thread keeps this many bytes of each size, or `KEPT_BLOCKS` if that is more: 11 MiB in all.
const KEPT_BYTES: usize = 64 << 10;
const KEPT_BLOCKS: usize = 4;
/// What the widest vector types need.
const LEAST_ALIGNMENT: usize = 64;
/// The reserve holds at most this fraction of the device's memory.
const RESERVE_DIVISOR: u64 = 16;
/// The quarantine holds at most this many blocks, and this many bytes.
const QUARANTINED_BLOCKS: usize = 4096;
const QUARANTINED_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub struct Pool {
    device: Device,
    /// An item is as far past a multiple of this on the device as on the host, which keeps a
    /// section or a member as aligned as the code that uses it assumes.
    alignment: usize,
    /// For a device that aligns less than that: where each block's allocation starts.
    realigned: Option<Mutex<BTreeMap<u64, u64>>>,
    /// A larger block has its exact size, and is not reused.
    largest_kept: usize,
    kept: PerThread<[Vec<u64>; SIZES]>,
    reserve: Mutex<Reserve>,
    reserve_limit: usize,
    quarantine: Option<Mutex<Quarantine>>,
}

/// Unmapped blocks that are not freed yet, so that new storage gets other addresses.
#[derive(Debug, Default)]
struct Quarantine {
    /// The size and start of each, oldest first.
    blocks: VecDeque<(usize, u64)>,
    bytes: usize,
}

#[derive(Debug, Default)]
struct Reserve {
    by_size: BTreeMap<usize, Vec<u64>>,
    bytes: usize,
}

impl Pool {
    pub fn new(device: Device, info: &DeviceInfo) -> Self {
        let settings = settings::get();
        let reserve_limit = match info.kind {
            DEVICE_CPU => 0,
            _ => (info.memory_size / RESERVE_DIVISOR) as usize,
        };
        let largest_kept = match settings.largest_kept {
            _ if settings.exact_storage => 0,
            stated => reserve_limit.max(LARGEST_SMALL).min(stated.unwrap_or(u64::MAX) as usize),
        };
        let (kept, reserve) = (PerThread::default(), Mutex::default());
        Self {
            device,
            alignment: LEAST_ALIGNMENT.max(info.alignment as usize),
            realigned: ((info.alignment as usize) < LEAST_ALIGNMENT).then(Mutex::default),
            largest_kept,
            kept,
            reserve,
            reserve_limit,
            quarantine: settings.quarantine.then(Mutex::default),
        }
    }

    /// Which of a thread's lists holds the blocks for so many bytes. List `n` has `SMALLEST << n`.
    #[inline]
    fn list(&self, bytes: usize) -> Option<usize> {
        let last = bytes.wrapping_sub(1);
        (last < self.largest_kept && last < LARGEST_SMALL)
            .then(|| ((last | (SMALLEST - 1)).ilog2() + 1 - SMALLEST.ilog2()) as usize)
    }

    /// The size of the block for so many bytes, if it is of a kind that is kept for reuse.
    fn kept_size(&self, bytes: usize) -> Option<usize> {
        match bytes {
            _ if bytes > self.largest_kept => None,
            ..=LARGEST_SMALL => Some(bytes.next_power_of_two().max(SMALLEST)),
            // Eight sizes to each doubling, so that at most an eighth is wasted.
            _ => Some(bytes.next_multiple_of(1 << (bytes.ilog2() - 3))),
        }
    }

    /// Allocates for a host range that is a part of the array or struct at `base`.
    #[inline(always)]
    pub fn allocate(&self, host: &Range<usize>, base: usize) -> Result<u64> {
        // Padding would hide from a memory checker what is written just before an array.
        let exact = self.largest_kept == 0 && base == host.start;
        let padding = if exact { 0 } else { host.start & (self.alignment - 1) };
        let bytes = padding + host.len();
        let start = match self.list(bytes).and_then(|list| self.kept.mine()[list].pop()) {
            Some(start) => start,
            None => self.take_or_allocate(bytes)?,
        };
        Ok(start + padding as u64)
    }

    /// A block from the reserve, or else a new one.
    #[inline(never)]
    fn take_or_allocate(&self, bytes: usize) -> Result<u64> {
        let size = self.kept_size(bytes);
        let reserved = size.filter(|_| self.reserve_limit != 0);
        match reserved.and_then(|size| lock(&self.reserve).take(size)) {
            Some(start) => Ok(start),
            None => self.allocate_block(size.unwrap_or(bytes)),
        }
    }

    fn allocate_block(&self, size: usize) -> Result<u64> {
        let Some(realigned) = &self.realigned else {
            return self.allocate_apart(MEMORY_DEVICE, size);
        };
        let allocation = self.allocate_apart(MEMORY_DEVICE, size + self.alignment)?;
        let start = allocation.next_multiple_of(self.alignment as u64);
        lock(realigned).insert(start, allocation);
        Ok(start)
    }

    /// # Safety
    /// Nothing uses the block any more.
    unsafe fn free_block(&self, start: u64) -> Result<()> {
        let allocation =
            self.realigned.as_ref().and_then(|realigned| lock(realigned).remove(&start));
        // SAFETY: the caller's promise.
        unsafe { self.device.free(allocation.unwrap_or(start)) }
    }

    /// Allocates from the device itself. If that is full, it first gets back all that is kept.
    pub fn allocate_apart(&self, kind: u32, size: usize) -> Result<u64> {
        match self.device.allocate(kind, size) {
            Err(error) if error.status == status::OUT_OF_MEMORY => {
                self.empty()?;
                self.device.allocate(kind, size)
            }
            outcome => outcome,
        }
    }

    /// Frees every block that is kept.
    fn empty(&self) -> Result<()> {
        let reserve = mem::take(&mut *lock(&self.reserve));
        let lists: Vec<_> = self.kept.each().flat_map(|mut lists| mem::take(&mut *lists)).collect();
        let quarantined = self.quarantine.iter().flat_map(|it| mem::take(&mut *lock(it)).blocks);
        let kept = reserve.by_size.into_values().chain(lists).flatten();
        let mut blocks = kept.chain(quarantined.map(|(_, start)| start));
        // SAFETY: nothing uses a block that is kept.
        blocks.try_for_each(|start| unsafe { self.free_block(start) })
    }

    /// # Safety
    /// `allocate` gave the address for a range of this length, and nothing uses it any more.
    #[inline(always)]
    pub unsafe fn free(&self, length: usize, address: u64) -> Result<()> {
        let padding = address as usize & (self.alignment - 1);
        let start = address - padding as u64;
        if let Some(list) = self.list(padding + length) {
            let kept = &mut self.kept.mine()[list];
            if kept.len() < KEPT_BLOCKS || kept.len() * (SMALLEST << list) < KEPT_BYTES {
                kept.push(start);
                return Ok(());
            }
        }
        // SAFETY: the caller's promise.
        unsafe { self.reserve_or_free(padding + length, start) }
    }

    /// Puts the block for so many bytes in the reserve or the quarantine, or else frees it.
    ///
    /// # Safety
    /// Nothing uses the block any more.
    #[inline(never)]
    unsafe fn reserve_or_free(&self, bytes: usize, start: u64) -> Result<()> {
        let unwanted = match self.kept_size(bytes).filter(|&size| size <= self.reserve_limit) {
            Some(size) => lock(&self.reserve).put(size, start, self.reserve_limit),
            None => match &self.quarantine {
                Some(quarantine) if bytes <= QUARANTINED_BYTES => {
                    lock(quarantine).put(bytes, start)
                }
                // SAFETY: the caller's promise.
                _ => return unsafe { self.free_block(start) },
            },
        };
        // SAFETY: nothing uses a block that was kept.
        unwanted.into_iter().try_for_each(|start| unsafe { self.free_block(start) })
    }
}

impl Quarantine {
    /// Adds a block, and gives up the oldest until the rest are within the limits.
    #[cold]
    fn put(&mut self, size: usize, start: u64) -> Vec<u64> {
        self.blocks.push_back((size, start));
        self.bytes += size;
        let mut unwanted = Vec::new();
        while (self.blocks.len() > QUARANTINED_BLOCKS || self.bytes > QUARANTINED_BYTES)
            && let Some((size, start)) = self.blocks.pop_front()
        {
            self.bytes -= size;
            unwanted.push(start);
        }
        unwanted
    }
}

impl Reserve {
    fn take(&mut self, size: usize) -> Option<u64> {
        self.by_size.get_mut(&size)?.pop().inspect(|_| self.bytes -= size)
    }

    /// Adds a block, and gives up the largest of the others until all fit within `limit`.
    fn put(&mut self, size: usize, start: u64, limit: usize) -> Vec<u64> {
        let mut unwanted = Vec::new();
        for (&other, blocks) in self.by_size.iter_mut().rev() {
            while self.bytes + size > limit
                && let Some(block) = blocks.pop()
            {
                self.bytes -= other;
                unwanted.push(block);
            }
        }
        self.bytes += size;
        self.by_size.entry(size).or_default().push(start);
        unwanted
    }
}
