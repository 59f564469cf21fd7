//! Entry to a construct: storage first, then the pointers into it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Construct, Found, of_no_item};
use crate::entry::{Attachment, EarlyCopy, Entry, FILLING, Mapping, State, counter};
use crate::item::{POINTER_SIZE, Role};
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
    fn live<'s>(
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

    /// Counts a reference to a mapping, unless an earlier item has. The caller then holds the entry.
    #[inline(always)]
    fn count(&self, entry: &Arc<Entry>, mapping: &mut Mapping, map: MapType, new: bool) -> Found {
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

    /// Does what had to wait until all of the construct's storage was mapped.
    fn resolve(&mut self, items: &mut [Item], index: usize) -> Result<(), Error> {
        let item = items[index];
        self.memory.set_name(item.name);
        let blame = |fault| item.error(fault);
        match item.role() {
            Role::Literal | Role::Private => return Ok(()),
            Role::Attach => return self.attach_if_new(&item).map_err(blame),
            Role::Capture => return self.redirect_capture(items, &item).map_err(blame),
            Role::Pointer | Role::Translate => {
                items[index].translated = self.translate(index, &item)?;
            }
            Role::Storage => {}
        }
        let attaches = item.map.has(MapType::POINTER_AND_OBJECT);
        match items[index].translated {
            Some(value) if attaches => self.attach_base(index, &item, value).map_err(blame),
            None if attaches && item.role() == Role::Pointer => {
                self.reset_pointer(&item).map_err(blame)
            }
            _ => Ok(()),
        }
    }

    /// Gives an attached pointer the host's value, if that no longer leads to mapped storage.
    /// Otherwise it would keep the address of its earlier target, which may have been freed.
    #[cold]
    fn reset_pointer(&self, item: &Item) -> Result<(), Fault> {
        let (table, base) = (self.table, self.host_base(item));
        // An empty section may lie past the end of a target that is still mapped.
        if table.device_address(base).or_else(|| table.translate_by_extension(base, base)).is_some()
        {
            return Ok(());
        }
        let reset = table.first_live(item.pointer(), |entry, mapping| {
            let due = mapping.attachment(item.base).is_some();
            if due { self.attach(entry, mapping, item, base as u64) } else { Ok(()) }
        });
        reset.unwrap_or(Ok(()))
    }

    fn translate(&mut self, index: usize, item: &Item) -> Result<Option<u64>, Error> {
        let (table, base) = (self.table, self.host_base(item));
        let found = table.first_live(item.range()?, |entry, mapping| {
            if item.role() == Role::Pointer {
                let found = self.count(entry, mapping, item.map, false);
                self.hold(entry.clone(), index, item.map, false, found);
                self.memory.report(Change::Entered, || entry.summary(mapping));
            }
            mapping.translate(base)
        });
        match found.or_else(|| table.translate_by_extension(item.begin, base)) {
            None if self.shared => Ok(Some(base as u64)),
            None if item.map.has(MapType::PRESENT) => Err(item.error(Fault::NotPresent)),
            found => Ok(found),
        }
    }

    /// Attaches the pointer of an item that is described together with it.
    fn attach_base(&mut self, index: usize, item: &Item, value: u64) -> Result<(), Fault> {
        if !self.keeps_base_pointer(item) {
            return self.attach_if_present(item, value, |_, _| true);
        }
        let (_, attached) = self.table.occupy(item.pointer(), item.base, |entry, state| {
            let (mapping, new) = self.live(entry, state, Origin::BasePointer, item)?;
            if !entry.contains(&item.pointer()) {
                return Err(Fault::Overlap(entry.host.clone()));
            }
            if mapping.origin == Origin::BasePointer {
                let found = self.count(entry, mapping, item.map, new);
                self.hold(entry.clone(), index, item.map, true, found);
            }
            self.attach(entry, mapping, item, value)
        });
        attached
    }

    fn attach(
        &self,
        entry: &Arc<Entry>,
        mapping: &mut Mapping,
        item: &Item,
        value: u64,
    ) -> Result<(), Fault> {
        let target_is_new = || {
            let mut entries =
                self.table.index.overlapping(item.begin..item.begin.saturating_add(1));
            entries.any(|entry| self.is_new(&entry))
        };
        // A new target often has the address of the last one, and a kernel may have changed the
        // pointer since then.
        let always = item.role() == Role::Attach && item.map.has(MapType::ALWAYS);
        let attachment = Attachment { value, target: item.begin };
        let written =
            mapping.attach(self.memory, item.base, attachment, || always || target_is_new())?;
        // Another construct will find the pointer attached, and not write it. That one waits for us
        // only if we have mapped the pointer or its target. Otherwise the write must finish now.
        if written && self.memory.is_queued() && !self.is_new(entry) && !target_is_new() {
            self.memory.finish()?;
        }
        Ok(())
    }

    fn is_new(&self, entry: &Arc<Entry>) -> bool {
        self.position(entry).is_some_and(|at| self.held[at].new)
    }

    /// Whether the item's pointer is put on the device if it is not there: [`Origin::BasePointer`].
    /// The base of a returned item is overwritten, so the construct's end could not find it.
    pub(super) fn keeps_base_pointer(&self, item: &Item) -> bool {
        item.map.has(MapType::POINTER_AND_OBJECT)
            && !item.map.has(MapType::MEMBER_OF | MapType::RETURNED)
            && item.role() == Role::Storage
            && !self.shared
    }

    /// The specification's rule: both must be present, and one of them newly so.
    fn attach_if_new(&self, item: &Item) -> Result<(), Fault> {
        if item.size != POINTER_SIZE || item.map.has(MapType::PRIVATE) {
            return Err(Fault::Unsupported("attaching a descriptor or a private pointer".into()));
        }
        let base = self.host_base(item);
        let target = item.begin..item.begin.saturating_add(1);
        let target = self.table.first_live(target, |e, to| (to.translate(base), self.is_new(e)));
        let Some((value, new)) = target.or(self.shared.then_some((base as u64, false))) else {
            // The specification asks for nothing here, but a null pointer should not dangle.
            let earlier =
                || self.table.first_live(item.pointer(), |_, it| it.attachment(item.base))?;
            let is_unmapped = |it: Attachment| self.table.device_address(it.target).is_none();
            let dangles = base == 0 && earlier().is_some_and(is_unmapped);
            return if dangles { self.reset_pointer(item) } else { Ok(()) };
        };
        self.attach_if_present(item, value, |entry, mapping| {
            let was_reset = mapping.attachment(item.base).is_some_and(|it| it.value == 0);
            new || was_reset || self.is_new(entry) || item.map.has(MapType::ALWAYS)
        })
    }

    pub(super) fn attach_if_present(
        &self,
        item: &Item,
        value: u64,
        due: impl FnOnce(&Arc<Entry>, &Mapping) -> bool,
    ) -> Result<(), Fault> {
        let attached = self.table.first_live(item.pointer(), |entry, mapping| {
            let due = entry.contains(&item.pointer()) && due(entry, mapping);
            if due { self.attach(entry, mapping, item, value) } else { Ok(()) }
        });
        attached.unwrap_or(Ok(()))
    }

    /// Points a field of the device's copy of a lambda at the device's copy of what it captured.
    fn redirect_capture(&self, items: &[Item], item: &Item) -> Result<(), Fault> {
        let private = |address: usize| {
            self.privates.iter().find_map(|&(index, device)| {
                let offset = address.checked_sub(items[index].begin)?;
                (offset < items[index].size).then(|| device + offset as u64)
            })
        };
        let target = (self.table.device_address(item.begin))
            .or_else(|| self.table.translate_by_extension(item.begin, item.begin));
        match (target, private(item.base)) {
            (None, _) => Ok(()),
            (Some(target), Some(field)) => self.memory.write_pointer(field, target),
            (Some(target), None) => self.attach_if_present(item, target, |_, _| true),
        }
    }
}
