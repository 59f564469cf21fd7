//! Entry to a construct: mapping its storage, which comes before the pointers into it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Construct, Found, of_no_item};
use crate::entry::{EarlyCopy, Entry, FILLING, Mapping, State, counter};
use crate::item::Role;
use crate::{Change, Error, Fault, Item, MapType, Memory, Origin};

impl<M: Memory> Construct<'_, M> {
    /// Maps the items, attaches their pointers, and sets `translated` in each. The copies may still
    /// be queued, until [`finish`](Self::finish) or [`leave`](Self::leave).
    #[inline(always)]
    pub fn enter(&mut self, items: &mut [Item]) -> Result<(), Error> {
        let entered = self.map_all(items);
        let must_wait = || self.held.iter().any(|held| !held.new && !held.entry.is_filled());
        if entered.is_ok() && self.memory.is_queued() && !must_wait() {
            if self.filling.get()
                && let Some(marker) = self.memory.mark().map_err(of_no_item)?
            {
                self.set_filling(marker.get());
            }
            return Ok(());
        }
        // Finishing our own entries before waiting for others' lets two constructs that map the
        // same storage in opposite orders both go on.
        entered.and(self.finish()).and(self.wait_for_others())
    }

    /// The address that an item's `translated` corresponds to.
    #[inline]
    pub fn host_base(&self, item: &Item) -> usize {
        let indirect = item.map.has(MapType::POINTER_AND_OBJECT | MapType::ATTACH);
        if indirect { self.memory.read_pointer(item.base) } else { item.base }
    }

    fn map_all(&mut self, items: &mut [Item]) -> Result<(), Error> {
        let mut pointers = false;
        for (index, item) in items.iter_mut().enumerate() {
            self.memory.set_name(item.name);
            let translated = match item.role() {
                Role::Storage => {
                    pointers |= item.map.has(MapType::POINTER_AND_OBJECT);
                    self.map_storage(index, item, item.range()?)
                }
                Role::Private if item.size != 0 => self.map_private(index, item, item.range()?),
                Role::Literal | Role::Private => Ok(item.base as u64),
                _ => {
                    pointers = true;
                    continue;
                }
            };
            item.translated = Some(translated.map_err(|fault| item.error(fault))?);
        }
        if pointers {
            for index in 0..items.len() {
                self.resolve(items, index)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn map_storage(
        &mut self,
        index: usize,
        item: &Item,
        range: Range<usize>,
    ) -> Result<u64, Fault> {
        let (table, base) = (self.table, self.host_base(item));
        // A member cannot be apart from its struct, nor a target from a pointer that is shared.
        let close = item.map.has(MapType::CLOSE) && !item.map.has(MapType::MEMBER_OF);
        // The entry is held after it is unlocked, which saves counting a second owner of it.
        let mut found = None;
        let (entry, translated) = if item.map.has(MapType::PRESENT) || self.shared && !close {
            let present = table.first_live(range, |entry, mapping| {
                let referred = self.refer(item, entry, mapping, false, &mut found);
                (entry.clone(), referred.map(|()| mapping.translate(base)))
            });
            match present {
                Some(present) => present,
                None if self.shared => return Ok(base as u64),
                None => return Err(Fault::NotPresent),
            }
        } else {
            table.occupy(range, base, |entry, state| {
                let (mapping, new) = self.live(entry, state, Origin::Mapped, item)?;
                self.refer(item, entry, mapping, new, &mut found).map(|()| mapping.translate(base))
            })
        };
        if let Some(found) = found {
            self.hold(entry, index, item.map, false, found);
        }
        translated
    }

    /// The entry's mapping, and whether it had to be made.
    #[inline(always)]
    pub(super) fn live<'s>(
        &self,
        entry: &Entry,
        state: &'s mut State,
        origin: Origin,
        item: &Item,
    ) -> Result<(&'s mut Mapping, bool), Fault> {
        let new = !matches!(state, State::Live(_));
        if new {
            let device = self.memory.allocate(entry.host.clone(), entry.base)?;
            *state = State::Live(Mapping::new(entry.host.start, device, origin, item.name));
            entry.filling.store(FILLING, Relaxed);
            self.filling.set(true);
        }
        let State::Live(mapping) = state else { unreachable!("the entry was just made live") };
        Ok((mapping, new))
    }

    /// Counts a reference to a mapping, unless an earlier item has. Give the result to `hold`.
    #[inline(always)]
    pub(super) fn count(
        &self,
        entry: &Arc<Entry>,
        mapping: &mut Mapping,
        map: MapType,
        new: bool,
    ) -> Found {
        let position = self.position(entry);
        let earlier = position.map(|position| &self.held[position]);
        let counts = mapping.origin.is_counted() || map.has(MapType::HOLD);
        if counts && !earlier.is_some_and(|held| held.counted[counter(map)]) {
            mapping.references[counter(map)] += 1;
        }
        if mapping.early_copy == EarlyCopy::Current {
            mapping.early_copy = EarlyCopy::Outdated;
        }
        Found { position, new: new || earlier.is_some_and(|held| held.new) }
    }

    /// Counts an item's reference to a mapping that it overlaps, and copies it if that is due. It
    /// sets `found` once it has counted, even if the copy then fails.
    #[inline(always)]
    fn refer(
        &self,
        item: &Item,
        entry: &Arc<Entry>,
        mapping: &mut Mapping,
        new: bool,
        found: &mut Option<Found>,
    ) -> Result<(), Fault> {
        let range = item.begin..item.begin + item.size;
        // An implicit map takes whatever part of its item is present.
        if !entry.contains(&range) && !item.map.has(MapType::IMPLICIT) {
            return Err(Fault::Overlap(entry.host.clone()));
        }
        let found = found.insert(self.count(entry, mapping, item.map, new));
        let due = found.new || item.map.has(MapType::ALWAYS);
        let change = if new { Change::Created } else { Change::Entered };
        self.memory.report(change, || entry.summary(mapping));
        if item.map.has(MapType::TO) && due {
            mapping.copy(self.memory, MapType::TO, entry.clip(&range))?;
        }
        Ok(())
    }

    fn map_private(
        &mut self,
        index: usize,
        item: &Item,
        range: Range<usize>,
    ) -> Result<u64, Fault> {
        let device = self.memory.allocate(range.clone(), item.base)?;
        self.privates.push((index, device));
        if item.map.has(MapType::TO) {
            self.memory.copy_to_device(range, device)?;
        }
        Ok(device.wrapping_add(item.base.wrapping_sub(item.begin) as u64))
    }
}
