//! A device's data environment, and what acts on it outside a `map` clause.

use std::ops::Range;
use std::sync::Arc;

use crate::entry::{Entry, Mapping, State};
use crate::index::Index;
use crate::{Error, Fault, Item, MapType, Memory, Origin};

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
}

impl Table {
    /// The device address for a host address, if the byte there is present.
    pub fn device_address(&self, host: usize) -> Option<u64> {
        self.first_live(host..host.saturating_add(1), |_, mapping| mapping.translate(host))
    }

    /// Everything that is present, by host address.
    pub fn summaries(&self) -> Vec<Summary> {
        let summary = |entry: Arc<Entry>| match *entry.lock() {
            State::Live(Mapping { device, origin, references, .. }) => {
                Some(Summary { host: entry.host.clone(), device, origin, references })
            }
            _ => None,
        };
        self.index.overlapping(0..usize::MAX).filter_map(summary).collect()
    }

    /// Makes device storage that the caller owns correspond to a range, until it is unbound.
    /// Repeating a binding has no effect; any other overlap with present storage is a fault.
    pub fn bind(&self, host: Range<usize>, device: u64, origin: Origin) -> Result<(), Fault> {
        if host.is_empty() {
            return Err(Fault::Size);
        }
        self.occupy(host.clone(), host.start, |entry, state| match state {
            State::Live(old)
                if (&entry.host, old.device, old.origin) == (&host, device, origin) =>
            {
                Ok(())
            }
            State::Live(_) => Err(Fault::Overlap(entry.host.clone())),
            _ => {
                *state = State::Live(Mapping::new(host.start, device, origin));
                Ok(())
            }
        })
    }

    /// Ends the binding that starts at `host`, if `chosen` accepts its origin and device address,
    /// and gives that address.
    pub fn unbind(&self, host: usize, chosen: impl FnOnce(Origin, u64) -> bool) -> Option<u64> {
        let entry = self.index.overlapping(host..host.saturating_add(1)).next()?;
        let mut state = entry.lock();
        let State::Live(Mapping { device, origin, .. }) = *state else { return None };
        (entry.host.start == host && !origin.is_counted() && chosen(origin, device)).then(|| {
            *state = State::Vacant;
            device
        })
    }

    /// Drops all that overlaps a range and is not declared, with no copy: its host storage is gone.
    pub fn discard(&self, memory: &impl Memory, range: Range<usize>) -> Result<(), Fault> {
        self.index.overlapping(range).try_for_each(|entry| match &mut *entry.lock() {
            State::Live(Mapping { origin: Origin::Declared, .. }) => Ok(()),
            state => entry.unmap(state, memory),
        })
    }

    /// `target update`: copies whatever part of an item is present. When memory is `shared`, what
    /// is not mapped counts as present, and needs no copy.
    pub fn update(&self, memory: &impl Memory, item: &Item, shared: bool) -> Result<(), Error> {
        let range = item.range()?;
        let copies = item.size != 0 && item.map.has(MapType::TO | MapType::FROM);
        let mut missing = range.len();
        for entry in self.index.overlapping(range.clone()) {
            entry.wait_until_filled();
            if let State::Live(mapping) = &*entry.lock() {
                let part = entry.clip(&range);
                missing = missing.saturating_sub(part.len());
                if copies {
                    mapping.copy(memory, item.map, part).map_err(|fault| item.error(fault))?;
                }
            }
        }
        if missing != 0 && item.map.has(MapType::PRESENT) && !shared {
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
            for entry in self.index.overlapping(range.clone()) {
                match &mut *entry.lock() {
                    State::Live(mapping) => return Some(action(&entry, mapping)),
                    State::Vacant => {}
                    State::Evicted => continue 'search,
                }
            }
            return None;
        }
    }

    /// Runs `action`, under the entry's lock, on the lowest mapping that overlaps a range or, if
    /// there is none, on a vacant entry for exactly that range.
    #[inline]
    pub(crate) fn occupy<R>(
        &self,
        range: Range<usize>,
        base: usize,
        action: impl FnOnce(&Arc<Entry>, &mut State) -> R,
    ) -> R {
        let base = base.min(range.start);
        loop {
            for entry in self.index.overlapping(range.clone()) {
                let mut state = entry.lock();
                let usable = match *state {
                    State::Live(_) => true,
                    State::Vacant => entry.host == range && entry.base == base,
                    State::Evicted => false,
                };
                if usable {
                    return action(&entry, &mut state);
                }
            }
            self.index.make_room(range.clone(), base);
        }
    }

    /// Translates `base` by the mapping whose extended range holds `address`: a pointer to an
    /// array matches a mapped section that starts further in.
    pub(crate) fn translate_by_extension(&self, address: usize, base: usize) -> Option<u64> {
        let mut above = address;
        loop {
            let entry = self.index.based_below(address, above)?;
            if let State::Live(mapping) = &*entry.lock() {
                return Some(mapping.translate(base));
            }
            above = entry.host.end;
        }
    }
}
