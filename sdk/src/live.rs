//! The objects that a device still holds, so that closing it can free them.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::heap::exhausted;
use crate::{MemoryKind, Result};

/// What a handle or an address stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Kernel,
    Module,
    Event,
    Registration,
    ManagedMemory,
    DeviceMemory,
    PinnedMemory,
}

impl Kind {
    /// The order in which a closing device ends its objects.
    const IN_CLOSING_ORDER: [Self; 7] = [
        Self::Kernel,
        Self::Module,
        Self::Event,
        Self::Registration,
        Self::ManagedMemory,
        Self::DeviceMemory,
        Self::PinnedMemory,
    ];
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
    pub(crate) fn insert(&self, kind: Kind, address: u64, length: u64) -> Result<()> {
        let mut shard = self.shard(address);
        shard.try_reserve(1).map_err(|_| exhausted())?;
        shard.insert((kind, address), length);
        Ok(())
    }

    pub(crate) fn contains(&self, kind: Kind, address: u64) -> bool {
        self.shard(address).contains_key(&(kind, address))
    }

    /// Gives the length that the object was inserted with, if it was live.
    #[inline]
    pub(crate) fn remove(&self, kind: Kind, address: u64) -> Option<u64> {
        self.shard(address).remove(&(kind, address))
    }

    /// Empties the set, and gives `end` the kind, address and length of each object in closing order.
    pub(crate) fn drain(&self, mut end: impl FnMut(Kind, u64, u64)) {
        let take = |shard: &Shard| {
            std::mem::take(&mut *shard.0.lock().unwrap_or_else(PoisonError::into_inner))
        };
        let shards = self.0.each_ref().map(take);
        for turn in Kind::IN_CLOSING_ORDER {
            for (&(kind, address), &length) in shards.iter().flatten() {
                if kind == turn {
                    end(kind, address, length);
                }
            }
        }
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
