//! A GPU's address space. Every access goes through its page table, so a GPU reaches only what the
//! driver has mapped on it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, RwLock};

use crate::fault::{Exception, Fault};

/// Where flat addresses reach a workgroup's shared memory and a lane's private memory.
pub const SHARED_APERTURE: u64 = 1 << 48;
pub const PRIVATE_APERTURE: u64 = 2 << 48;
pub const APERTURE_SIZE: u64 = 1 << 32;
/// The end of global memory.
pub const ADDRESS_LIMIT: u64 = 1 << 47;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// A range of GPU addresses, and where the emulator reaches it.
#[derive(Clone, Copy, Default)]
pub struct Pages {
    pub address: u64,
    pub size: u64,
    pub host: usize,
    pub writable: bool,
    /// Whether it is the host's memory, and not a GPU's own.
    pub system: bool,
}

impl Pages {
    #[inline]
    fn locate(&self, address: u64, size: u64, access: Access) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.address);
        let inside = offset < self.size && size <= self.size - offset;
        (inside && (self.writable || access == Access::Read))
            .then(|| (self.host + offset as usize) as *mut u8)
    }
}

/// Pages that stay valid on the host for as long as this lives.
pub struct Allocation {
    pub pages: Pages,
    pub _storage: Option<Box<dyn Send + Sync>>,
}

#[derive(Default)]
pub struct PageTable {
    mapped: RwLock<BTreeMap<u64, Arc<Allocation>>>,
    /// How many allocations have been unmapped, which tells a [`Tlb`] that it is stale.
    unmapped: AtomicU64,
}

impl PageTable {
    pub fn map(&self, allocation: &Arc<Allocation>) {
        self.mapped.write().unwrap().insert(allocation.pages.address, allocation.clone());
    }

    pub fn unmap(&self, allocation: &Allocation) {
        self.mapped.write().unwrap().remove(&allocation.pages.address);
        self.unmapped.fetch_add(1, Ordering::Release);
    }

    pub fn span(&self, address: u64, size: u64, access: Access) -> Result<Span, Fault> {
        if address >= ADDRESS_LIMIT {
            return Err(Exception::ApertureViolation.into());
        }
        let mapped = self.mapped.read().unwrap();
        let Some((_, allocation)) = mapped.range(..=address).next_back() else {
            return Err(Fault::Page { address, read_only: false });
        };
        let pages = allocation.pages;
        match pages.locate(address, size, access) {
            Some(host) => Ok(Span { host: host as usize, size, allocation: allocation.clone() }),
            None if pages.locate(address, size, Access::Read).is_some() => {
                Err(Fault::Page { address, read_only: true })
            }
            None => {
                let first_unmapped = address.max(pages.address + pages.size);
                Err(Fault::Page { address: first_unmapped, read_only: false })
            }
        }
    }

    pub fn read<T: Copy>(&self, address: u64) -> Result<T, Fault> {
        Ok(self.span(address, size_of::<T>() as u64, Access::Read)?.read(0))
    }
}

/// Mapped bytes, which the host may be using too.
#[derive(Clone)]
pub struct Span {
    host: usize,
    size: u64,
    allocation: Arc<Allocation>,
}

impl Span {
    fn at<T>(&self, offset: u64) -> *mut T {
        assert!(offset + size_of::<T>() as u64 <= self.size);
        (self.host + offset as usize) as *mut T
    }

    pub fn start(&self) -> *mut u8 {
        self.at::<()>(0).cast()
    }

    /// `T` is made of integers alone.
    pub fn read<T: Copy>(&self, offset: u64) -> T {
        // SAFETY: `at` checks the range, and the allocation keeps it mapped.
        unsafe { self.at::<T>(offset).read_unaligned() }
    }

    pub fn u32(&self, offset: u64) -> &AtomicU32 {
        assert!(self.at::<u32>(offset).is_aligned());
        // SAFETY: it is aligned, and stays mapped for as long as `self` lives.
        unsafe { AtomicU32::from_ptr(self.at(offset)) }
    }

    pub fn u64(&self, offset: u64) -> &AtomicU64 {
        assert!(self.at::<u64>(offset).is_aligned());
        // SAFETY: it is aligned, and stays mapped for as long as `self` lives.
        unsafe { AtomicU64::from_ptr(self.at(offset)) }
    }
}

/// The allocations that a workgroup has used lately, so that most accesses take no lock.
pub struct Tlb {
    table: &'static PageTable,
    unmapped: u64,
    last: Pages,
    recent: Vec<Arc<Allocation>>,
}

impl Tlb {
    const CAPACITY: usize = 16;

    pub fn new(table: &'static PageTable) -> Self {
        Self { table, unmapped: 0, last: Pages::default(), recent: Vec::new() }
    }

    /// Forgets everything if the driver has unmapped anything.
    pub fn refresh(&mut self) {
        let unmapped = self.table.unmapped.load(Ordering::Acquire);
        if unmapped != self.unmapped {
            *self = Self { unmapped, ..Self::new(self.table) };
        }
    }

    /// A pointer to `size` bytes, valid until the next call.
    #[inline]
    pub fn translate(&mut self, address: u64, size: u64, access: Access) -> Result<*mut u8, Fault> {
        match self.last.locate(address, size, access) {
            Some(host) => Ok(host),
            None => self.miss(address, size, access),
        }
    }

    /// Whether the last address translated was in the host's memory.
    pub fn last_was_system(&self) -> bool {
        self.last.system
    }

    #[cold]
    fn miss(&mut self, address: u64, size: u64, access: Access) -> Result<*mut u8, Fault> {
        for allocation in &self.recent {
            if let Some(host) = allocation.pages.locate(address, size, access) {
                self.last = allocation.pages;
                return Ok(host);
            }
        }
        let span = self.table.span(address, size, access)?;
        self.last = span.allocation.pages;
        self.recent.truncate(Self::CAPACITY - 1);
        self.recent.insert(0, span.allocation.clone());
        Ok(span.start())
    }
}
