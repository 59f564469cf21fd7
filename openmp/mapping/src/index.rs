//! Finds entries by host address.
//!
//! No entry is waited for while the index is locked: a look-up gives the entry, and the caller
//! then locks it and sees what state it is in.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;
use std::sync::Arc;

use crate::entry::Entry;
use crate::gaps::Gaps;
use crate::per_thread::ReadMostly;

/// Vacant entries are swept out once they may outnumber the live ones by this many.
const SPARE_ENTRIES: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct Index(ReadMostly<Places>);

#[derive(Debug, Default)]
struct Places {
    /// Disjoint ranges, by their ends.
    by_end: BTreeMap<usize, Place>,
    /// How many entries the last sweep left.
    survivors: usize,
    gaps: Gaps,
}

/// Repeats the entry's bounds, so that passing over it does not read a line that is being written.
#[derive(Debug)]
struct Place {
    start: usize,
    entry: Arc<Entry>,
}

impl Places {
    #[inline]
    fn ending_after(&self, address: usize) -> impl Iterator<Item = &Place> {
        self.by_end.range((Excluded(address), Unbounded)).map(|(_, place)| place)
    }

    #[inline]
    fn first_in(&self, range: &Range<usize>) -> Option<&Place> {
        self.ending_after(range.start).next().filter(|place| place.start < range.end)
    }

    /// Removes an entry, unless it is in use.
    fn evict(&mut self, entry: &Entry) -> bool {
        let evicted = entry.try_evict();
        if evicted {
            self.by_end.remove(&entry.host.end);
            self.gaps.remove(entry.gap());
        }
        evicted
    }

    fn sweep(&mut self) {
        self.by_end.retain(|_, Place { entry, .. }| {
            let evicted = entry.try_evict();
            if evicted {
                self.gaps.remove(entry.gap());
            }
            !evicted
        });
        self.survivors = self.by_end.len();
    }
}

impl Index {
    /// The lowest entry that overlaps a range, in any state.
    #[inline(always)]
    pub fn first_in(&self, range: &Range<usize>) -> Option<Arc<Entry>> {
        if range.is_empty() {
            return None;
        }
        self.0.read(|places| Some(places.first_in(range)?.entry.clone()))
    }

    /// The entries that overlap a range, in any state, lowest first.
    #[inline]
    pub fn overlapping(&self, mut range: Range<usize>) -> impl Iterator<Item = Arc<Entry>> {
        iter::from_fn(move || self.first_in(&range).inspect(|entry| range.start = entry.host.end))
    }

    /// An entry that starts after an address, but has its base at or below it.
    pub fn based_below(&self, address: usize) -> Option<Arc<Entry>> {
        self.0.read(|places| {
            let start = places.gaps.around(address)?;
            places.ending_after(start).next().map(|place| place.entry.clone())
        })
    }

    /// Removes an entry if it is vacant, so that no later look-up has to pass over it.
    pub fn evict(&self, entry: &Entry) {
        self.0.write(|places| places.evict(entry));
    }

    /// Puts a vacant entry in place of those that overlap the range, unless one of them is in use.
    pub fn make_room(&self, range: Range<usize>, base: usize) {
        let entry = Arc::new(Entry::vacant(range.clone(), base));
        self.0.write(|places| {
            if places.by_end.len() >= 2 * places.survivors + SPARE_ENTRIES {
                places.sweep();
            }
            while let Some(old) = places.first_in(&range).map(|place| place.entry.clone()) {
                if !places.evict(&old) {
                    return;
                }
            }
            places.gaps.insert(entry.gap());
            places.by_end.insert(range.end, Place { start: range.start, entry });
        });
    }
}
