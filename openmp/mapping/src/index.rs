//! Finds entries by host address.
//!
//! No entry is waited for while the index is locked: a look-up gives the entry, and the caller
//! then locks it and sees what state it is in.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::entry::Entry;
use crate::gaps::Gaps;
use crate::per_thread::ReadMostly;

/// Vacant entries are swept out once they may outnumber the live ones by this many.
const SPARE_ENTRIES: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct Index(ReadMostly<Places>);

#[derive(Debug, Default)]
struct Places {
    /// Most items start where their entry does, and are found here with no search.
    by_start: FxHashMap<usize, Arc<Entry>>,
    /// The start of each entry, by its end. The ranges are disjoint. Passing over one here does not
    /// read the entry, which another thread may be writing.
    starts: BTreeMap<usize, usize>,
    /// How many entries the last sweep left.
    survivors: usize,
    gaps: Gaps,
}

impl Places {
    #[inline(always)]
    fn first_in(&self, range: &Range<usize>) -> Option<&Arc<Entry>> {
        self.by_start.get(&range.start).or_else(|| self.search(range))
    }

    #[inline(never)]
    fn search(&self, range: &Range<usize>) -> Option<&Arc<Entry>> {
        let (_, start) = self.starts.range((Excluded(range.start), Unbounded)).next()?;
        (*start < range.end).then(|| &self.by_start[start])
    }

    fn insert(&mut self, entry: Arc<Entry>) {
        self.gaps.insert(entry.gap());
        self.starts.insert(entry.host.end, entry.host.start);
        self.by_start.insert(entry.host.start, entry);
    }

    /// Removes an entry, unless it is in use.
    fn evict(&mut self, entry: &Entry) -> bool {
        let evicted = entry.try_evict();
        if evicted {
            self.by_start.remove(&entry.host.start);
            self.starts.remove(&entry.host.end);
            self.gaps.remove(entry.gap());
        }
        evicted
    }

    fn sweep(&mut self) {
        self.by_start.retain(|_, entry| {
            let evicted = entry.try_evict();
            if evicted {
                self.starts.remove(&entry.host.end);
                self.gaps.remove(entry.gap());
            }
            !evicted
        });
        self.survivors = self.by_start.len();
        // A sweep takes time for the table's capacity, however few entries it has.
        self.by_start.shrink_to(2 * self.survivors + SPARE_ENTRIES);
    }
}

impl Index {
    /// The lowest entry that overlaps a range, in any state.
    #[inline(always)]
    pub fn first_in(&self, range: &Range<usize>) -> Option<Arc<Entry>> {
        if range.is_empty() {
            return None;
        }
        self.0.read(|places| places.first_in(range).cloned())
    }

    /// The entries that overlap a range, in any state, lowest first.
    #[inline]
    pub fn overlapping(&self, mut range: Range<usize>) -> impl Iterator<Item = Arc<Entry>> {
        iter::from_fn(move || self.first_in(&range).inspect(|entry| range.start = entry.host.end))
    }

    /// An entry that starts after an address, but has its base at or below it.
    pub fn based_below(&self, address: usize) -> Option<Arc<Entry>> {
        self.0.read(|places| places.by_start.get(&places.gaps.around(address)?).cloned())
    }

    /// Removes an entry if it is vacant, so that no later look-up has to pass over it.
    pub fn evict(&self, entry: &Entry) {
        self.0.write(|places| places.evict(entry));
    }

    /// Puts a vacant entry in place of those that overlap the range, unless one of them is in use.
    pub fn make_room(&self, range: Range<usize>, base: usize) {
        let entry = Arc::new(Entry::vacant(range.clone(), base));
        self.0.write(|places| {
            if places.by_start.len() >= 2 * places.survivors + SPARE_ENTRIES {
                places.sweep();
            }
            while let Some(old) = places.first_in(&range).cloned() {
                if !places.evict(&old) {
                    return;
                }
            }
            places.insert(entry);
        });
    }
}
