//! A device's data environment, and what acts on it outside a `map` clause.

use std::ops::Range;
use std::sync::Arc;

use crate::entry::{Entry, Mapping, State};
use crate::index::Index;
use crate::item::Role;
use crate::{Change, Error, Fault, Item, MapType, Memory, Origin};

/// A look-up passes over this many vacant entries, and evicts any more that it meets.
const PASSED_OVER: usize = 8;

/// The storage that is present on one device. Any thread may use it.
#[derive(Debug, Default)]
pub struct Table {
    pub(crate) index: Index,
}

/// One piece of present storage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Where it is on the host.
    pub host: Range<usize>,
    /// Where it starts on the device.
    pub device: u64,
    /// Why it is there.
    pub origin: Origin,
    /// The ordinary references, and those with `ompx_hold`.
    pub references: [u64; 2],
    /// The name of the item that made it.
    pub name: usize,
}

impl Table {
    /// The device address for a host address, if the byte there is present.
    pub fn device_address(&self, host: usize) -> Option<u64> {
        self.first_live(host..host.saturating_add(1), |_, mapping| mapping.translate(host))
    }

    /// Whether a region would find any of an item on the device.
    pub fn holds(&self, item: &Item) -> bool {
        let overlaps = |range| self.first_live(range, |_, _| ()).is_some();
        match item.role() {
            Role::Literal | Role::Private | Role::Attach => false,
            Role::Storage => item.range().is_ok_and(overlaps),
            Role::Pointer | Role::Translate | Role::Capture => {
                item.range().is_ok_and(overlaps)
                    || self.translate_by_extension(item.begin, item.begin).is_some()
            }
        }
    }

    /// Everything that is present, by host address.
    pub fn summaries(&self) -> impl Iterator<Item = Summary> {
        self.index.overlapping(0..usize::MAX).filter_map(|entry| match &*entry.lock() {
            State::Live(mapping) => Some(entry.summary(mapping)),
            _ => None,
        })
    }

    /// Replaces the name of everything that is present.
    pub fn rename(&self, mut new_name: impl FnMut(usize) -> usize) {
        for entry in self.index.overlapping(0..usize::MAX) {
            if let State::Live(mapping) = &mut *entry.lock() {
                mapping.name = new_name(mapping.name);
            }
        }
    }

    /// Makes device storage that the caller owns correspond to a range, until it is unbound.
    /// Repeating a binding has no effect; any other overlap with present storage is a fault.
    pub fn bind(
        &self,
        host: Range<usize>,
        device: u64,
        origin: Origin,
        name: usize,
    ) -> Result<(), Fault> {
        if host.is_empty() {
            return Err(Fault::Size);
        }
        let (_, bound) = self.occupy(host.clone(), host.start, |entry, state| match state {
            State::Live(old)
                if (&entry.host, old.device, old.origin) == (&host, device, origin) =>
            {
                Ok(())
            }
            State::Live(_) => Err(Fault::Overlap(entry.host.clone())),
            _ => {
                *state = State::Live(Mapping::new(host.start, device, origin, name));
                Ok(())
            }
        });
        bound
    }

    /// Ends the binding that starts at `host`, if `chosen` accepts it, and says whether it did.
    /// Associated storage that is held stays.
    pub fn unbind(
        &self,
        host: usize,
        chosen: impl FnOnce(&Summary) -> bool,
    ) -> Result<bool, Fault> {
        let Some(entry) = self.index.first_in(&(host..host.saturating_add(1))) else {
            return Ok(false);
        };
        let mut state = entry.lock();
        let State::Live(mapping) = &*state else { return Ok(false) };
        let found = entry.summary(mapping);
        if found.host.start != host || found.origin.is_counted() || !chosen(&found) {
            return Ok(false);
        }
        if found.origin == Origin::Associated && found.references != [0; 2] {
            return Err(Fault::Held);
        }
        *state = State::Vacant;
        Ok(true)
    }

    /// Drops all that overlaps a range and is not declared, with no copy: its host storage is gone.
    pub fn discard(&self, memory: &impl Memory, range: Range<usize>) -> Result<(), Fault> {
        self.index.overlapping(range).try_for_each(|entry| match &mut *entry.lock() {
            State::Live(Mapping { origin: Origin::Declared, .. }) => Ok(()),
            state => entry.unmap(state, memory),
        })
    }

    /// `target update`: copies an item if all of it is present. When memory is `shared`, what is not
    /// mapped counts as present, and needs no copy. The caller finishes what is queued.
    pub fn update(&self, memory: &impl Memory, item: &Item, shared: bool) -> Result<(), Error> {
        let range = item.range()?;
        memory.set_name(item.name);
        let copy = |entry: Arc<Entry>| {
            entry.wait_until_filled(memory)?;
            let State::Live(mapping) = &*entry.lock() else { return Ok(false) };
            if !entry.contains(&range) {
                memory.report(Change::Missed, || entry.summary(mapping));
                return Ok(false);
            }
            if item.size != 0 && item.map.has(MapType::TO | MapType::FROM) {
                mapping.copy(memory, item.map, range.clone())?;
            }
            Ok(true)
        };
        let found = self.first_live(range.clone(), |entry, _| entry.clone());
        let present = found.map_or(Ok(false), copy).map_err(|fault| item.error(fault))?;
        if !present && item.map.has(MapType::PRESENT) && !shared {
            return Err(item.error(Fault::NotPresent));
        }
        Ok(())
    }

    /// Runs `action` on the lowest mapping that overlaps a range, under its lock.
    #[inline]
    pub(crate) fn first_live<R>(
        &self,
        range: Range<usize>,
        action: impl FnOnce(&Arc<Entry>, &mut Mapping) -> R,
    ) -> Option<R> {
        'search: loop {
            for (passed, entry) in self.index.overlapping(range.clone()).enumerate() {
                match &mut *entry.lock() {
                    State::Live(mapping) => return Some(action(&entry, mapping)),
                    State::Vacant => {}
                    State::Evicted => continue 'search,
                }
                if passed >= PASSED_OVER {
                    self.index.evict(&entry);
                }
            }
            return None;
        }
    }

    /// Runs `action`, under the entry's lock, on the lowest mapping that overlaps a range or, if
    /// there is none, on a vacant entry for exactly that range. It gives the entry too.
    #[inline]
    pub(crate) fn occupy<R>(
        &self,
        range: Range<usize>,
        base: usize,
        action: impl FnOnce(&Arc<Entry>, &mut State) -> R,
    ) -> (Arc<Entry>, R) {
        let base = base.min(range.start);
        loop {
            let mut rest = range.clone();
            while let Some(entry) = self.index.first_in(&rest) {
                let mut state = entry.lock();
                let usable = match *state {
                    State::Live(_) => true,
                    State::Vacant => entry.host == range && entry.base == base,
                    State::Evicted => false,
                };
                if usable {
                    let result = action(&entry, &mut state);
                    drop(state);
                    return (entry, result);
                }
                rest.start = entry.host.end;
            }
            self.index.make_room(range.clone(), base);
        }
    }

    /// Translates `base` by the mapping whose extended range holds `address`: a pointer to an
    /// array matches a mapped section that starts further in.
    pub(crate) fn translate_by_extension(&self, address: usize, base: usize) -> Option<u64> {
        loop {
            let entry = self.index.based_below(address)?;
            if let State::Live(mapping) = &*entry.lock() {
                return Some(mapping.translate(base));
            }
            self.index.evict(&entry);
        }
    }
}
