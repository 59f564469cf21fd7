//! Device storage for mapped and private items.
//!
//! The runtime's allocator updates a table that every thread reads, so each thread keeps a few of
//! the blocks that it has freed, by size.

use std::ops::Range;

use tenon_abi::MEMORY_DEVICE;
use tenon_openmp_mapping::PerThread;

use crate::tenon;

/// Two cache lines, so that threads' blocks never share one.
const SMALLEST: usize = 128;
const LARGEST: usize = 1 << 20;
const SIZES: usize = (LARGEST / SMALLEST).ilog2() as usize + 1;
/// A thread keeps this many bytes of each size, or `KEPT_BLOCKS` if that is more: 11 MiB in all.
const KEPT_BYTES: usize = 64 << 10;
const KEPT_BLOCKS: usize = 4;

#[derive(Debug)]
pub struct Pool {
    device: tenon::Device,
    /// An item is as far past a multiple of this on the device as on the host, which keeps a
    /// section or a member as aligned as the code that uses it assumes.
    alignment: usize,
    kept: PerThread<[Vec<u64>; SIZES]>,
}

/// The block that holds an item.
struct Block {
    padding: usize,
    size: usize,
    /// Which of a thread's lists it can be kept in.
    list: Option<usize>,
}

impl Pool {
    pub fn new(device: tenon::Device, alignment: usize) -> Self {
        Self { device, alignment, kept: PerThread::default() }
    }

    #[inline]
    fn block(&self, host: &Range<usize>) -> Block {
        let padding = host.start & (self.alignment - 1);
        let size = padding + host.len();
        if size > LARGEST {
            return Block { padding, size, list: None };
        }
        let size = size.next_power_of_two().max(SMALLEST);
        Block { padding, size, list: Some((size / SMALLEST).ilog2() as usize) }
    }

    #[inline]
    pub fn allocate(&self, host: &Range<usize>) -> tenon::Result<u64> {
        let block = self.block(host);
        let start = match block.list.and_then(|list| self.kept.mine()[list].pop()) {
            Some(start) => start,
            None => self.device.allocate(MEMORY_DEVICE, block.size)?,
        };
        Ok(start + block.padding as u64)
    }

    /// # Safety
    /// `allocate` gave the address for the same range, and nothing uses it any more.
    #[inline]
    pub unsafe fn free(&self, host: &Range<usize>, address: u64) -> tenon::Result<()> {
        let block = self.block(host);
        let start = address - block.padding as u64;
        if let Some(list) = block.list {
            let kept = &mut self.kept.mine()[list];
            if kept.len() < KEPT_BLOCKS || kept.len() * block.size < KEPT_BYTES {
                kept.push(start);
                return Ok(());
            }
        }
        // SAFETY: the caller's promise.
        unsafe { self.device.free(start) }
    }
}
