//! The second half of entry to a construct: translating and attaching pointers.

use std::sync::Arc;

use super::Construct;
use crate::entry::{Attachment, Entry, Mapping};
use crate::item::{POINTER_SIZE, Role};
use crate::{Change, Error, Fault, Item, MapType, Memory, Origin};

impl<M: Memory> Construct<'_, M> {
    /// Does what had to wait until all of the construct's storage was mapped.
    pub(super) fn resolve(&mut self, items: &mut [Item], index: usize) -> Result<(), Error> {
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
        self.attach_if_present(item, base as u64, |_, it| it.attachment(item.base).is_some())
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
