//! Which addresses a device knows: its own memory, and the host's that is pinned or registered.
//!
//! The map is split into shards by address, so that threads with their own memory use their own
//! locks. Each thread caches its recent lookups, which hold until their shard's version changes.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use tenon_abi::MEMORY_PINNED;

use crate::engine::handles;
use crate::engine::module::ModuleId;
use crate::engine::sync::{Mutex, lock};

// The runtime's own kinds of range, beside the ABI's `MEMORY_*` kinds.
pub const MEMORY_GLOBAL: u32 = 65536;
pub const MEMORY_MANAGED: u32 = 65537;
pub const MEMORY_REGISTERED: u32 = 65538;
pub const MEMORY_FOREIGN: u32 = 65539;
/// Where the device sees a pinned or registered range.
pub const ALIAS: u32 = u32::MAX - 1;
/// The space between two ranges of the host's. Only caches hold these.
const GAP: u32 = u32::MAX;

/// A range no longer than this is filed under the granule where it starts.
const GRANULE: u64 = 1 << 20;
const SMALL_SHARDS: usize = 128;
const LARGE: usize = SMALL_SHARDS;
const HOST: usize = LARGE + 1;
const CACHED: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Range {
    pub start: u64,
    pub length: u64,
    pub kind: u32,
    /// For a global of a program: its module.
    pub(in crate::engine) module: ModuleId,
    /// For an alias: where the same bytes start on the host.
    pub(in crate::engine) host_start: u64,
}

impl Range {
    pub(in crate::engine) fn new(start: u64, length: u64, kind: u32) -> Self {
        Self { start, length, kind, module: ModuleId::NONE, host_start: 0 }
    }

    pub(super) fn is_on_host(&self) -> bool {
        matches!(self.kind, MEMORY_PINNED | MEMORY_REGISTERED)
    }

    pub(super) fn is_managed(self) -> bool {
        self.kind == MEMORY_MANAGED
    }

    pub(super) fn noun(&self) -> &'static str {
        match self.kind {
            MEMORY_PINNED => "pinned memory",
            MEMORY_GLOBAL => "a global",
            MEMORY_MANAGED => "managed memory",
            MEMORY_REGISTERED | ALIAS => "registered memory",
            MEMORY_FOREIGN => "a foreign range",
            _ => "device memory",
        }
    }

    #[inline(always)]
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.length
    }

    /// The bytes from an address that it holds to its end.
    #[inline(always)]
    pub fn left(&self, address: u64) -> u64 {
        self.length - (address - self.start)
    }

    fn shard(&self) -> usize {
        match self.length {
            _ if self.is_on_host() => HOST,
            ..=GRANULE => small_shard(self.start),
            _ => LARGE,
        }
    }
}

fn small_shard(address: u64) -> usize {
    // Hashed, because allocators put each thread's arena at a multiple of a power of two.
    ((address / GRANULE).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SMALL_SHARDS.ilog2()))
        as usize
}

#[derive(Default)]
#[repr(align(128))]
struct Shard {
    /// Changes, under the lock, whenever an earlier lookup may have become wrong.
    version: AtomicU64,
    by_start: Mutex<BTreeMap<u64, Range>>,
}

impl Shard {
    fn changed(&self) {
        self.version.store(self.version.load(Ordering::Relaxed) + 1, Ordering::Release);
    }
}

#[derive(Clone, Copy, Default)]
struct CacheEntry {
    range: Range,
    /// The `id` of the `Ranges` that it came from.
    owner: u64,
    shard: usize,
    version: u64,
}

/// One thread's recent lookups, for any device.
#[derive(Default)]
pub struct RangeCache {
    entries: [Cell<CacheEntry>; CACHED],
    next: Cell<usize>,
}

pub struct Ranges {
    id: u64,
    shards: Box<[Shard; HOST + 1]>,
}

impl Ranges {
    pub fn new() -> Self {
        // Collected and then converted, since an array would be made on the stack first.
        let shards: Box<[Shard]> = (0..=HOST).map(|_| Shard::default()).collect();
        let Ok(shards) = shards.try_into() else { unreachable!("there is one for each index") };
        Self { id: handles::serial(), shards }
    }

    /// Adds a range. False if one starts there already; of two such globals, the longer is kept.
    pub fn insert(&self, cache: &RangeCache, range: Range) -> bool {
        let index = range.shard();
        let shard = &self.shards[index];
        let mut map = lock(&shard.by_start);
        let before = map.len();
        let there = map.entry(range.start).or_insert(range);
        if there.kind == MEMORY_GLOBAL && range.kind == MEMORY_GLOBAL && there.length < range.length
        {
            *there = range;
            shard.changed();
        }
        if index == HOST {
            // A cached gap may hold the new range.
            shard.changed();
        }
        self.cache(cache, index, *there);
        map.len() > before
    }

    /// Removes the range that starts at `start`, if its kind is `wanted`.
    pub fn remove(&self, start: u64, wanted: impl Fn(u32) -> bool) -> Option<Range> {
        [small_shard(start), LARGE, HOST].into_iter().find_map(|index| {
            let shard = &self.shards[index];
            let mut map = lock(&shard.by_start);
            map.get(&start).filter(|range| wanted(range.kind))?;
            shard.changed();
            map.remove(&start)
        })
    }

    /// The range that holds a device address.
    #[inline(always)]
    pub fn find_on_device(&self, cache: &RangeCache, address: u64) -> Option<Range> {
        let known = self.cached(cache, address, |entry| entry.shard != HOST);
        Some(known.or_else(|| self.search_device(cache, address))?.get().range)
    }

    /// The pinned or registered range that holds a host address. Most host memory is in none, so
    /// that answer is cached too.
    #[inline]
    pub fn find_on_host(&self, cache: &RangeCache, address: u64) -> Option<Range> {
        if self.shards[HOST].version.load(Ordering::Acquire) == 0 {
            return None;
        }
        let known = self.cached(cache, address, |entry| entry.shard == HOST);
        let range = known.unwrap_or_else(|| self.search_host(cache, address)).get().range;
        (range.kind != GAP).then_some(range)
    }

    /// Whether a kernel may be given an address: one in device or pinned memory, or just past it.
    #[inline]
    pub fn is_valid_argument(&self, cache: &RangeCache, address: u64) -> bool {
        let tries = [address, address.wrapping_sub(1)];
        let suits = |range: Range| !matches!(range.kind, GAP | MEMORY_REGISTERED);
        tries.iter().any(|&at| self.cached(cache, at, |entry| suits(entry.range)).is_some())
            || tries.iter().any(|&at| {
                self.search_device(cache, at)
                    .map(|entry| entry.get().range)
                    .or_else(|| self.find_on_host(cache, at))
                    .is_some_and(suits)
            })
    }

    pub fn contains(&self, range: Range) -> bool {
        lock(&self.shards[range.shard()].by_start).get(&range.start) == Some(&range)
    }

    /// A range that shares a byte with `new`, among those that are `wanted`.
    pub fn find_overlap(&self, new: Range, wanted: impl Fn(&Range) -> bool) -> Option<Range> {
        self.shards.iter().find_map(|shard| {
            let map = lock(&shard.by_start);
            let below_end = map.range(..new.start + new.length).rev().map(|(_, &range)| range);
            below_end.take_while(|range| range.start + range.length > new.start).find(&wanted)
        })
    }

    /// Visits every range, with no lock held during a visit. It allocates nothing.
    pub fn for_each(&self, mut visit: impl FnMut(Range)) {
        for shard in self.shards.iter() {
            let first_from = |start| lock(&shard.by_start).range(start..).next().map(|(_, &it)| it);
            std::iter::successors(first_from(0), |range| first_from(range.start + 1))
                .for_each(&mut visit);
        }
    }

    /// This and the searches give a place in the cache, so that only the fields in use are read.
    #[inline(always)]
    fn cached<'c>(
        &self,
        cache: &'c RangeCache,
        address: u64,
        wanted: impl Fn(&CacheEntry) -> bool,
    ) -> Option<&'c Cell<CacheEntry>> {
        cache.entries.iter().find(|it| {
            it.get().range.holds(address) && self.is_current(&it.get()) && wanted(&it.get())
        })
    }

    #[inline(always)]
    fn is_current(&self, entry: &CacheEntry) -> bool {
        entry.owner == self.id
            && self.shards[entry.shard].version.load(Ordering::Acquire) == entry.version
    }

    /// The caller holds the shard's lock.
    fn cache<'c>(&self, cache: &'c RangeCache, shard: usize, range: Range) -> &'c Cell<CacheEntry> {
        let version = self.shards[shard].version.load(Ordering::Relaxed);
        let next = cache.next.replace((cache.next.get() + 1) % CACHED);
        cache.entries[next].set(CacheEntry { range, owner: self.id, shard, version });
        &cache.entries[next]
    }

    #[cold]
    #[inline(never)]
    fn search_device<'c>(
        &self,
        cache: &'c RangeCache,
        address: u64,
    ) -> Option<&'c Cell<CacheEntry>> {
        let before = small_shard(address.wrapping_sub(GRANULE));
        [small_shard(address), before, LARGE].into_iter().find_map(|index| {
            let map = lock(&self.shards[index].by_start);
            let (_, &range) =
                map.range(..=address).next_back().filter(|(_, r)| r.holds(address))?;
            Some(self.cache(cache, index, range))
        })
    }

    /// The range or the gap that holds an address.
    #[inline(never)]
    fn search_host<'c>(&self, cache: &'c RangeCache, address: u64) -> &'c Cell<CacheEntry> {
        let map = lock(&self.shards[HOST].by_start);
        let range = match map.range(..=address).next_back() {
            Some((_, range)) if range.holds(address) => *range,
            below => {
                let start = below.map_or(0, |(_, range)| range.start + range.length);
                let end = map.range(address..).next().map_or(u64::MAX, |(&start, _)| start);
                Range::new(start, end - start, GAP)
            }
        };
        self.cache(cache, HOST, range)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tenon_abi::MEMORY_DEVICE;

    use super::*;

    /// Ranges of each class of length, in places that do not overlap and that straddle granules.
    fn range() -> impl Strategy<Value = Range> {
        let length = prop::sample::select(vec![1, 64, GRANULE, GRANULE + 1, 3 * GRANULE]);
        let kind = prop::sample::select(vec![MEMORY_DEVICE, MEMORY_PINNED]);
        (1..7_u64, length, kind)
            .prop_map(|(place, length, kind)| Range::new(place * 4 * GRANULE - 8, length, kind))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn cached_lookups_agree_with_a_plain_list(steps in prop::collection::vec(range(), 40)) {
            let (ranges, mut model) = (Ranges::new(), Vec::<Range>::new());
            let (writer, reader) = (RangeCache::default(), RangeCache::default());
            for step in steps {
                match model.iter().position(|range| range.start == step.start) {
                    Some(at) => assert_eq!(ranges.remove(step.start, |_| true), Some(model.remove(at))),
                    None => {
                        assert!(ranges.insert(&writer, step));
                        model.push(step);
                    }
                }
                let end = step.start + step.length;
                for address in [step.start - 1, step.start, end - 1, end] {
                    let expected = model.iter().copied().find(|range| range.holds(address));
                    for cache in [&writer, &reader] {
                        let on_device = expected.filter(|range| !range.is_on_host());
                        assert_eq!(ranges.find_on_device(cache, address), on_device);
                        assert_eq!(ranges.find_on_host(cache, address), expected.filter(Range::is_on_host));
                    }
                    let byte = Range::new(address, 1, MEMORY_FOREIGN);
                    assert_eq!(ranges.find_overlap(byte, |_| true), expected);
                }
            }
        }
    }
}
