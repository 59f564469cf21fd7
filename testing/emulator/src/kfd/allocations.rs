//! The ioctls that allocate memory and map it on GPUs.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use libc::{EFAULT, EINVAL, ENOMEM};

use super::storage::Storage;
use super::{Driver, Outcome, args};
use crate::memory::{Allocation, PageTable, Pages};

/// A GPU's own memory, and the host's. `topology/` states the same sizes.
const DEVICE_MEMORY: u64 = 4 << 30;
const SYSTEM_MEMORY: u64 = 16 << 30;

const VRAM: u32 = 1 << 0;
const USER_POINTER: u32 = 1 << 2;
const HOST_VISIBLE: u32 = 1 << 29;
const WRITABLE: u32 = 1 << 31;

struct Entry {
    allocation: Arc<Allocation>,
    /// The GPU whose memory it is, or none for the host's.
    owner: Option<u32>,
}

#[derive(Default)]
pub struct Allocations {
    by_handle: BTreeMap<u64, Entry>,
    last_handle: u64,
    used: BTreeMap<Option<u32>, u64>,
}

impl Allocations {
    pub fn available(&self, owner: Option<u32>) -> u64 {
        let total = if owner.is_some() { DEVICE_MEMORY } else { SYSTEM_MEMORY };
        total - self.used.get(&owner).unwrap_or(&0)
    }
}

impl Driver {
    pub(super) fn allocate(&self, args: &mut args::Allocate) -> Outcome {
        let &mut args::Allocate { address, size, flags, .. } = args;
        let owner = (flags & VRAM != 0).then_some(self.gpu(args.gpu_id)?.id);
        let mut allocations = self.allocations.lock().unwrap();
        if size == 0 {
            return Err(EINVAL);
        } else if size > allocations.available(owner) {
            return Err(ENOMEM);
        }
        let (host, storage) = if flags & USER_POINTER != 0 {
            // SAFETY: this changes nothing, and fails if part of the range is not mapped.
            if unsafe { libc::msync(args.mmap_offset as _, size as usize, libc::MS_ASYNC) } != 0 {
                return Err(EFAULT);
            }
            (args.mmap_offset as usize, None)
        } else {
            args.mmap_offset = self.file.reserve(size);
            let storage = match flags & (VRAM | HOST_VISIBLE) {
                VRAM => Storage::private(size),
                _ => Storage::shared(&self.file, args.mmap_offset, size),
            };
            let storage = storage.or(Err(ENOMEM))?;
            (storage.host, Some(Box::new(storage) as _))
        };
        let (writable, system) = (flags & WRITABLE != 0, owner.is_none());
        let pages = Pages { address, size, host, writable, system };
        let allocation = Arc::new(Allocation { pages, _storage: storage });
        *allocations.used.entry(owner).or_default() += size;
        allocations.last_handle += 1;
        args.handle = allocations.last_handle;
        allocations.by_handle.insert(args.handle, Entry { allocation, owner });
        Ok(())
    }

    pub(super) fn free(&self, handle: u64) -> Outcome {
        let mut allocations = self.allocations.lock().unwrap();
        let Entry { allocation, owner } = allocations.by_handle.remove(&handle).ok_or(EINVAL)?;
        *allocations.used.entry(owner).or_default() -= allocation.pages.size;
        self.gpus.iter().for_each(|gpu| gpu.memory.unmap(&allocation));
        Ok(())
    }

    /// Applies `change` to the page table of each GPU that is named.
    pub(super) fn remap(
        &self,
        args: &mut args::Map,
        change: impl Fn(&PageTable, &Arc<Allocation>),
    ) -> Outcome {
        let allocations = self.allocations.lock().unwrap();
        let entry = allocations.by_handle.get(&args.handle).ok_or(EINVAL)?;
        // SAFETY: the ioctl's caller gives an array of that length.
        for &id in unsafe { slice::from_raw_parts(args.gpu_ids, args.count as usize) } {
            change(&self.gpu(id)?.memory, &entry.allocation);
        }
        args.done = args.count;
        Ok(())
    }
}
