//! Which addresses of a device are live.
//!
//! The map is split by address, so that threads with their own memory use their own locks. And a
//! thread remembers its recent answers, which hold for as long as their shard's version does.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use tenon_abi::MEMORY_PINNED;

use super::handles;
use super::sync::{Mutex, lock};

/// The kind of a module's global, beside the ABI's `MEMORY_*` kinds.
pub const MEMORY_GLOBAL: u32 = 65536;
/// The kind of the space between two pinned allocations.
const GAP: u32 = u32::MAX;

/// A range no longer than this is filed under the granule where it starts.
const GRANULE: u64 = 1 << 20;
const SMALL_SHARDS: usize = 128;
const LARGE: usize = SMALL_SHARDS;
const PINNED: usize = LARGE + 1;
const REMEMBERED: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Range {
    pub start: u64,
    pub length: u64,
    pub kind: u32,
}

impl Range {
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
        match self.kind {
            MEMORY_PINNED => PINNED,
            _ if self.length > GRANULE => LARGE,
            _ => small_shard(self.start),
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
    /// Changes, under the lock, whenever an earlier answer may have become wrong.
    version: AtomicU64,
    by_start: Mutex<BTreeMap<u64, Range>>,
}

impl Shard {
    fn changed(&self) {
        self.version.store(self.version.load(Ordering::Relaxed) + 1, Ordering::Release);
    }
}

#[derive(Clone, Copy, Default)]
struct Answer {
    range: Range,
    owner: u64,
    shard: usize,
    version: u64,
}

/// One thread's recent answers, for any device.
#[derive(Default)]
pub struct RecentRanges {
    answers: [Cell<Answer>; REMEMBERED],
    next: Cell<usize>,
}

pub struct Ranges {
    id: u64,
    shards: Box<[Shard]>,
}

impl Ranges {
    pub fn new() -> Self {
        Self { id: handles::serial(), shards: (0..=PINNED).map(|_| Shard::default()).collect() }
    }

    /// Adds a range. False if one starts there already, of which a global keeps the longer.
    pub fn insert(&self, recent: &RecentRanges, range: Range) -> bool {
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
        if index == PINNED {
            shard.changed();
        }
        self.remember(recent, index, *there);
        map.len() > before
    }

    /// Removes the range that starts at `start`, if its kind is `wanted`.
    pub fn remove(&self, start: u64, wanted: impl Fn(u32) -> bool) -> Option<Range> {
        [small_shard(start), LARGE, PINNED].into_iter().find_map(|index| {
            let shard = &self.shards[index];
            let mut map = lock(&shard.by_start);
            map.get(&start).filter(|range| wanted(range.kind))?;
            shard.changed();
            map.remove(&start)
        })
    }

    /// The allocation or global that holds an address.
    #[inline]
    pub fn find(&self, recent: &RecentRanges, address: u64) -> Option<Range> {
        self.recall(recent, address, |answer| answer.range.kind != GAP)
            .or_else(|| self.search(recent, address))
    }

    /// Whether an address is in an allocation or a global, or just past one.
    #[inline]
    pub fn reaches(&self, recent: &RecentRanges, address: u64) -> bool {
        let tries = [address, address.wrapping_sub(1)];
        let recall =
            |&at: &u64| self.recall(recent, at, |answer| answer.range.kind != GAP).is_some();
        tries.iter().any(recall) || tries.iter().any(|&at| self.search(recent, at).is_some())
    }

    /// The pinned allocation that holds an address. Most host memory is in none, so that answer is
    /// remembered too.
    #[inline]
    pub fn find_pinned(&self, recent: &RecentRanges, address: u64) -> Option<Range> {
        if self.shards[PINNED].version.load(Ordering::Acquire) == 0 {
            return None;
        }
        let known = self.recall(recent, address, |answer| answer.shard == PINNED);
        Some(known.unwrap_or_else(|| self.search_pinned(recent, address))).filter(|r| r.kind != GAP)
    }

    pub fn all(&self) -> Vec<Range> {
        let ranges = |shard: &Shard| lock(&shard.by_start).values().copied().collect::<Vec<_>>();
        self.shards.iter().flat_map(ranges).collect()
    }

    #[inline(always)]
    fn recall(
        &self,
        recent: &RecentRanges,
        address: u64,
        wanted: impl Fn(&Answer) -> bool,
    ) -> Option<Range> {
        let mut answers = recent.answers.iter().map(Cell::get);
        let answer = answers.find(|a| a.range.holds(address) && self.stands(a) && wanted(a))?;
        Some(answer.range)
    }

    #[inline(always)]
    fn stands(&self, answer: &Answer) -> bool {
        answer.owner == self.id
            && self.shards[answer.shard].version.load(Ordering::Acquire) == answer.version
    }

    /// The caller holds the shard's lock.
    fn remember(&self, recent: &RecentRanges, shard: usize, range: Range) {
        let version = self.shards[shard].version.load(Ordering::Relaxed);
        let next = recent.next.replace((recent.next.get() + 1) % REMEMBERED);
        recent.answers[next].set(Answer { range, owner: self.id, shard, version });
    }

    #[inline(never)]
    fn search(&self, recent: &RecentRanges, address: u64) -> Option<Range> {
        let before = small_shard(address.wrapping_sub(GRANULE));
        [small_shard(address), before, LARGE, PINNED].into_iter().find_map(|index| {
            let map = lock(&self.shards[index].by_start);
            let (_, &range) =
                map.range(..=address).next_back().filter(|(_, r)| r.holds(address))?;
            self.remember(recent, index, range);
            Some(range)
        })
    }

    #[inline(never)]
    fn search_pinned(&self, recent: &RecentRanges, address: u64) -> Range {
        let map = lock(&self.shards[PINNED].by_start);
        let range = match map.range(..=address).next_back() {
            Some((_, range)) if range.holds(address) => *range,
            below => {
                let start = below.map_or(0, |(_, range)| range.start + range.length);
                let end = map.range(address..).next().map_or(u64::MAX, |(&start, _)| start);
                Range { start, length: end - start, kind: GAP }
            }
        };
        self.remember(recent, PINNED, range);
        range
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
        (1..7_u64, length, kind).prop_map(|(place, length, kind)| Range {
            start: place * 4 * GRANULE - 8,
            length,
            kind,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn remembered_answers_agree_with_a_plain_list(steps in prop::collection::vec(range(), 40)) {
            let (ranges, mut model) = (Ranges::new(), Vec::<Range>::new());
            let (writer, reader) = (RecentRanges::default(), RecentRanges::default());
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
                    for recent in [&writer, &reader] {
                        assert_eq!(ranges.find(recent, address), expected);
                        let pinned = expected.filter(|range| range.kind == MEMORY_PINNED);
                        assert_eq!(ranges.find_pinned(recent, address), pinned);
                    }
                }
            }
        }
    }
}
