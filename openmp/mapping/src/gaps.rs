//! The gaps between the bases of mapped sections and their starts, which may overlap each other.
//!
//! This is an interval tree whose nodes are implicit. A gap belongs to the level of the highest bit
//! in which its two ends differ. All gaps of a level that lie in one aligned block then cross that
//! block's middle, so one search for each level finds a gap around an address.

use std::collections::BTreeSet;
use std::ops::Range;

#[derive(Debug, Default)]
pub(crate) struct Gaps {
    /// Level, start and end.
    by_start: BTreeSet<(u32, usize, usize)>,
    /// Level and end. No two gaps have the same end.
    by_end: BTreeSet<(u32, usize)>,
    /// A bit for each level that has had a gap.
    levels: usize,
}

fn level(gap: &Range<usize>) -> Option<u32> {
    (gap.start ^ gap.end).checked_ilog2()
}

impl Gaps {
    pub fn insert(&mut self, gap: Range<usize>) {
        let Some(level) = level(&gap) else { return };
        self.by_start.insert((level, gap.start, gap.end));
        self.by_end.insert((level, gap.end));
        self.levels |= 1 << level;
    }

    pub fn remove(&mut self, gap: Range<usize>) {
        let Some(level) = level(&gap) else { return };
        self.by_start.remove(&(level, gap.start, gap.end));
        self.by_end.remove(&(level, gap.end));
    }

    /// The end of a gap that holds the address. Of gaps with one start, it is the shortest's.
    pub fn around(&self, address: usize) -> Option<usize> {
        let highest = usize::BITS - self.levels.leading_zeros();
        let levels = (0..highest).filter(|level| self.levels >> level & 1 != 0);
        levels.filter_map(|level| self.around_at(level, address)).min()
    }

    fn around_at(&self, level: u32, address: usize) -> Option<usize> {
        let half = 1 << level;
        if address & half == 0 {
            let first = (level, address & !(half - 1), 0);
            self.by_start.range(first..=(level, address, usize::MAX)).next().map(|gap| gap.2)
        } else {
            let ends = self.by_end.range((level, address)..=(level, address | (half - 1)));
            ends.map(|gap| gap.1).find(|&end| end > address)
        }
    }
}
