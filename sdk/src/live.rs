//! The objects that a device still holds, so that closing it can free them.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::MemoryKind;

/// What a handle or an address stands for, in the order in which a closing device ends them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Kernel,
    Module,
    Event,
    DeviceMemory,
    PinnedMemory,
}

impl From<MemoryKind> for Kind {
    fn from(kind: MemoryKind) -> Self {
        match kind {
            MemoryKind::Device => Self::DeviceMemory,
            MemoryKind::Pinned => Self::PinnedMemory,
        }
    }
}

const SHARD_BITS: u32 = 7;

/// Sharded by address, so that threads which allocate at the same time rarely meet. No object is
/// ended under a shard's lock: unloading a module may wait for the dynamic loader's.
pub(crate) struct Live([Shard; 1 << SHARD_BITS]);

type Lengths = HashMap<(Kind, u64), u64, BuildHasherDefault<Mix>>;

#[derive(Default)]
#[repr(align(64))]
struct Shard(Mutex<Lengths>);

impl Live {
    pub(crate) fn new() -> Self {
        Self(std::array::from_fn(|_| Shard::default()))
    }

    #[inline]
    pub(crate) fn insert(&self, kind: Kind, address: u64, length: u64) {
        self.shard(address).insert((kind, address), length);
    }

    /// Gives the length that the object was inserted with, if it was live.
    #[inline]
    pub(crate) fn remove(&self, kind: Kind, address: u64) -> Option<u64> {
        self.shard(address).remove(&(kind, address))
    }

    /// Empties the set into the kind, address and length of each object, sorted by kind.
    pub(crate) fn drain(&mut self) -> Vec<(Kind, u64, u64)> {
        let shards = self.0.iter_mut();
        let mut objects: Vec<_> = shards
            .flat_map(|shard| shard.0.get_mut().unwrap_or_else(PoisonError::into_inner).drain())
            .map(|((kind, address), length)| (kind, address, length))
            .collect();
        objects.sort_unstable();
        objects
    }

    #[inline]
    fn shard(&self, address: u64) -> MutexGuard<'_, Lengths> {
        let index = address.wrapping_mul(0xd6e8_feb8_6659_fd93) >> (u64::BITS - SHARD_BITS);
        self.0[index as usize].0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The keys come from the driver, not from an attacker, so one multiplication hashes them.
#[derive(Default)]
struct Mix(u64);

impl Hasher for Mix {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    #[inline]
    fn write_isize(&mut self, value: isize) {
        self.0 ^= value as u64;
    }

    #[inline]
    fn write_u64(&mut self, value: u64) {
        let product = u128::from(self.0 ^ value) * 0x9e37_79b9_7f4a_7c15;
        self.0 = (product >> 64) as u64 ^ product as u64;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
