//! What the `map` clauses of one construct do on entry to it and on exit from it.

mod enter;
mod exit;
mod pointers;

use std::cell::Cell;
use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::entry::{Entry, FILLED, counter};
use crate::{Error, Fault, Item, MapType, Memory, Table};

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
    positions: FxHashMap<usize, usize>,
    /// The uses that are not the latest of their entry.
    earlier_uses: SmallVec<[Use; 2 * FEW]>,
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
    /// Which of its counts the items refer to. Entry to the construct has raised those.
    counted: [bool; 2],
    /// By how much its end lowers each count: 0, 1, or all for `delete`.
    dropped: [u64; 2],
    /// This construct has queued its early copy.
    early: Cell<bool>,
    /// The index of the first item that refers to it, by which messages name it.
    first_item: u32,
    /// Nothing if it only has the items' base pointers.
    latest_use: Option<Use>,
}

/// What a construct knows of an entry that an item has led it to.
#[derive(Clone, Copy)]
struct Found {
    /// Where it is in `held`, if an earlier item refers to it.
    position: Option<usize>,
    /// This construct mapped it.
    new: bool,
}

/// An item whose storage is in an entry. Those of one entry form a list.
#[derive(Clone, Copy, Debug)]
struct Use {
    item: u32,
    /// Where the one before it is in `earlier_uses`.
    earlier: Option<u32>,
}

impl<'a, M: Memory> Construct<'a, M> {
    /// Starts a construct. `shared` says that the program requires unified shared memory.
    #[inline]
    pub fn new(table: &'a Table, memory: &'a M, shared: bool) -> Self {
        let (held, earlier_uses, privates) = (SmallVec::new(), SmallVec::new(), SmallVec::new());
        let (positions, filling) = (FxHashMap::default(), Cell::new(false));
        Self { table, memory, shared, held, positions, earlier_uses, privates, filling }
    }

    /// Whether storage that the construct mapped is still being filled by queued copies.
    #[inline]
    pub fn is_filling(&self) -> bool {
        self.filling.get()
    }

    /// Waits for all that the construct has queued. It ends one that only enters.
    #[inline(always)]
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
        let first_few = &self.held[..self.held.len().min(FEW)];
        let among_first = first_few.iter().position(|held| Arc::ptr_eq(&held.entry, entry));
        if among_first.is_some() || self.held.len() <= FEW {
            return among_first;
        }
        self.positions.get(&entry.host.start).copied().filter(same)
    }

    /// Records that an item refers to an entry, which has its storage or else its base `pointer`.
    #[inline(always)]
    fn hold(&mut self, entry: Arc<Entry>, index: usize, map: MapType, pointer: bool, found: Found) {
        let by = if map.has(MapType::DELETE) && !pointer { u64::MAX } else { 1 };
        let dropped = [0, 1].map(|count| if count == counter(map) { by } else { 0 });
        let counted = [0, 1].map(|count| count == counter(map));
        let (new, early, first_item) = (found.new, Cell::new(false), index as u32);
        let latest_use = (!pointer).then_some(Use { item: first_item, earlier: None });
        let held = |entry| Held { entry, new, counted, dropped, early, first_item, latest_use };
        if let Some(position) = found.position {
            return self.hold_again(position, &held(entry));
        }
        if self.held.len() >= FEW {
            self.positions.insert(entry.host.start, self.held.len());
        }
        self.held.push(held(entry));
    }

    /// Adds an item to those that refer to an entry.
    #[inline(never)]
    fn hold_again(&mut self, position: usize, again: &Held) {
        let held = &mut self.held[position];
        held.new |= again.new;
        held.counted = [0, 1].map(|count| held.counted[count] | again.counted[count]);
        held.dropped = [0, 1].map(|count| held.dropped[count].max(again.dropped[count]));
        held.first_item = held.first_item.min(again.first_item);
        if let Some(used) = again.latest_use {
            let earlier = held.latest_use.map(|latest| {
                self.earlier_uses.push(latest);
                self.earlier_uses.len() as u32 - 1
            });
            held.latest_use = Some(Use { earlier, ..used });
        }
    }

    /// The items whose storage is in an entry, from the last to the first.
    #[inline(always)]
    fn items_in<'i>(&self, held: &Held, items: &'i [Item]) -> impl Iterator<Item = &'i Item> {
        let before = |used: &Use| used.earlier.map(|at| self.earlier_uses[at as usize]);
        iter::successors(held.latest_use, before).map(|used| &items[used.item as usize])
    }
}

/// Blames the construct as a whole.
#[cold]
fn of_no_item(fault: Fault) -> Error {
    Item::default().error(fault)
}
