//! What `olMemAlloc` has given, by address. The API finds an allocation's device from its address
//! alone, so no two overlap, whatever their devices.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use tenon_capi_client as tenon;

use crate::api::*;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: u64,
    pub size: usize,
    pub kind: ol_alloc_type_t,
    pub device: Handle,
    pub backend: ol_platform_backend_t,
    pub runtime: tenon::Device,
}

impl Allocation {
    pub fn end(&self) -> u64 {
        self.start + self.size as u64
    }

    pub fn is_host_accessible(&self) -> bool {
        self.kind != OL_ALLOC_TYPE_DEVICE || self.backend == OL_PLATFORM_BACKEND_HOST
    }

    /// # Safety
    /// Nothing uses it any more.
    pub unsafe fn free(&self) -> tenon::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.runtime.free(self.start) }
    }
}

pub struct Allocations(RwLock<BTreeMap<u64, Allocation>>);

impl Allocations {
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    /// Gives false, and records nothing, if it overlaps another.
    pub fn insert(&self, new: Allocation) -> bool {
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let before_end = all.range(..new.end()).next_back();
        let is_apart = before_end.is_none_or(|(_, other)| other.end() <= new.start);
        if is_apart {
            all.insert(new.start, new);
        }
        is_apart
    }

    pub fn containing(&self, address: u64) -> Option<Allocation> {
        let all = self.0.read().unwrap_or_else(PoisonError::into_inner);
        all.range(..=address).next_back().map(|(_, it)| *it).filter(|it| address < it.end())
    }

    pub fn remove(&self, start: u64) -> Option<Allocation> {
        self.0.write().unwrap_or_else(PoisonError::into_inner).remove(&start)
    }

    pub fn take_all(&self) -> Vec<Allocation> {
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut *all).into_values().collect()
    }
}
