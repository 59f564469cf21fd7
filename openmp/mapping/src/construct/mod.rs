//! What the `map` clauses of one construct do on entry to it and on exit from it.

mod enter;
mod exit;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use smallvec::SmallVec;

use crate::entry::{Entry, FILLED};
use crate::{Error, Fault, Item, Memory, Table};

/// Up to this many entries need no allocation, and are searched in turn.
const FEW: usize = 16;

/// One construct at work on a table.
///
/// `target data` and the stand-alone directives use a new one for [`enter`](Self::enter) and for
/// [`exit`](Self::exit). A `target` region keeps it from `enter` to [`leave`](Self::leave), which
/// then needs no look-up. After an error, the items before the faulty one have taken effect.
#[derive(Debug)]
pub struct Construct<'a, M> {
    table: &'a Table,
    memory: &'a M,
    /// Unified shared memory: storage that is not mapped is used where it is.
    shared: bool,
    /// Each entry that the construct refers to, once.
    held: SmallVec<[Held; FEW]>,
    /// Where the entries after the first few are in `held`, by host address.
    positions: BTreeMap<usize, usize>,
    uses: SmallVec<[Use; 2 * FEW]>,
    /// The index of each private item, and its storage.
    privates: SmallVec<[(usize, u64); FEW]>,
    /// Some entry that the construct mapped is not yet marked as filled.
    filling: Cell<bool>,
}

#[derive(Debug)]
struct Held {
    entry: Arc<Entry>,
    /// This construct mapped it.
    new: bool,
    /// Which of its counts this construct has raised.
    counted: [bool; 2],
    /// This construct has queued its early copy.
    early: Cell<bool>,
}

/// A list item's reference to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    held: u32,
    item: u32,
    /// The entry has the item's base pointer, not its storage.
    pointer: bool,
}

impl<'a, M: Memory> Construct<'a, M> {
    /// Starts a construct. `shared` says that the program requires unified shared memory.
    #[inline]
    pub fn new(table: &'a Table, memory: &'a M, shared: bool) -> Self {
        let (held, uses, privates) = (SmallVec::new(), SmallVec::new(), SmallVec::new());
        let (positions, filling) = (BTreeMap::new(), Cell::new(false));
        Self { table, memory, shared, held, positions, uses, privates, filling }
    }

    /// Whether storage that the construct mapped is still being filled by queued copies.
    #[inline]
    pub fn is_filling(&self) -> bool {
        self.filling.get()
    }

    /// Waits for all that the construct has queued. It ends one that only enters.
    #[inline]
    pub fn finish(&self) -> Result<(), Error> {
        let finished = self.memory.finish();
        if self.filling.replace(false) {
            self.set_filling(FILLED);
        }
        finished.map_err(of_no_item)
    }

    #[inline]
    fn set_filling(&self, state: u64) {
        for held in self.held.iter().filter(|held| held.new) {
            held.entry.filling.store(state, Release);
        }
    }

    /// Waits until the entries that other constructs mapped have their initial contents.
    #[inline]
    fn wait_for_others(&self) -> Result<(), Error> {
        let mut others = self.held.iter().filter(|held| !held.new);
        others.try_for_each(|held| held.entry.wait_until_filled(self.memory)).map_err(of_no_item)
    }

    #[inline(always)]
    fn position(&self, entry: &Arc<Entry>) -> Option<usize> {
        let same = |&position: &usize| Arc::ptr_eq(&self.held[position].entry, entry);
        let among_first =
            self.held.iter().take(FEW).position(|held| Arc::ptr_eq(&held.entry, entry));
        if among_first.is_some() || self.held.len() <= FEW {
            return among_first;
        }
        self.positions.get(&entry.host.start).copied().filter(same)
    }

    /// Records that an item refers to an entry.
    #[inline(always)]
    fn hold(&mut self, entry: &Arc<Entry>, item: usize, pointer: bool) -> &mut Held {
        let position = self.position(entry).unwrap_or_else(|| {
            let position = self.held.len();
            if position >= FEW {
                self.positions.insert(entry.host.start, position);
            }
            let (entry, early) = (entry.clone(), Cell::new(false));
            self.held.push(Held { entry, new: false, counted: [false; 2], early });
            position
        });
        self.uses.push(Use { held: position as u32, item: item as u32, pointer });
        &mut self.held[position]
    }
}

/// Blames the construct as a whole.
#[cold]
fn of_no_item(fault: Fault) -> Error {
    Item::default().error(fault)
}
