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
    /// The furthest that any entry's base has been from its start.
    reach: usize,
}

/// Repeats the entry's bounds, so that passing over it does not read a line that is being written.
#[derive(Debug)]
struct Place {
    base: usize,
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
}

impl Index {
    /// The entries that overlap a range, in any state, lowest first.
    #[inline]
    pub fn overlapping(&self, mut range: Range<usize>) -> impl Iterator<Item = Arc<Entry>> {
        iter::from_fn(move || {
            if range.is_empty() {
                return None;
            }
            let entry = self.0.read(|places| Some(places.first_in(&range)?.entry.clone()))?;
            range.start = entry.host.end;
            Some(entry)
        })
    }

    /// The first entry past `above` that starts after `address` but has its base at or below it.
    pub fn based_below(&self, address: usize, above: usize) -> Option<Arc<Entry>> {
        self.0.read(|places| {
            let limit = address.saturating_add(places.reach);
            let mut near = places.ending_after(above).take_while(|place| place.start <= limit);
            let place = near.find(|place| (place.base..place.start).contains(&address))?;
            Some(place.entry.clone())
        })
    }

    /// Puts a vacant entry in place of those that overlap the range, unless one of them is in use.
    pub fn make_room(&self, range: Range<usize>, base: usize) {
        let entry = Arc::new(Entry::vacant(range.clone(), base));
        self.0.write(|places| {
            if places.by_end.len() >= 2 * places.survivors + SPARE_ENTRIES {
                places.by_end.retain(|_, place| !place.entry.try_evict());
                places.survivors = places.by_end.len();
            }
            while let Some(place) = places.first_in(&range) {
                let end = place.entry.host.end;
                if !place.entry.try_evict() {
                    return;
                }
                places.by_end.remove(&end);
            }
            places.reach = places.reach.max(range.start - base);
            places.by_end.insert(range.end, Place { base, start: range.start, entry });
        });
    }
}
