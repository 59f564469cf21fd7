//! Exit from a construct.
//!
//! Where copies are queued, a construct waits only once. So it queues the copies that will be due
//! if nobody else comes, waits, and only then drops its references. If another construct has come
//! meanwhile, whichever of them leaves last copies again.

use std::sync::Arc;

use super::{Construct, Found, Held};
use crate::entry::{EarlyCopy, Entry, Mapping, State};
use crate::item::Role;
use crate::spin::{Backoff, SpinGuard};
use crate::{Change, Error, Fault, Item, MapType, Memory, Origin};

impl<M: Memory> Construct<'_, M> {
    /// Unmaps items that an earlier construct mapped. Those that are not present are passed over.
    pub fn exit(&mut self, items: &[Item]) -> Result<(), Error> {
        let table = self.table;
        for (index, item) in items.iter().enumerate() {
            if !matches!(item.role(), Role::Storage | Role::Pointer) {
                continue;
            }
            let range = item.range()?;
            let found = table.first_live(range.clone(), |entry, mapping| {
                let present = entry.contains(&range) || item.map.has(MapType::IMPLICIT);
                if present {
                    self.hold_present(entry, index, item.map, false);
                } else {
                    self.memory.set_name(item.name);
                    self.memory.report(Change::Missed, || entry.summary(mapping));
                }
                present
            });
            if item.map.has(MapType::PRESENT) && !found.unwrap_or(self.shared) {
                return Err(item.error(Fault::NotPresent));
            }
            if found == Some(true) && self.keeps_base_pointer(item) {
                table.first_live(item.pointer(), |entry, mapping| {
                    if mapping.origin == Origin::BasePointer {
                        self.hold_present(entry, index, item.map, true);
                    }
                });
            }
        }
        self.wait_for_others()?;
        self.leave(items)
    }

    fn hold_present(&mut self, entry: &Arc<Entry>, index: usize, map: MapType, pointer: bool) {
        let found = Found { position: self.position(entry), new: false };
        self.hold(entry.clone(), index, map, pointer, found);
    }

    /// Drops the references that [`enter`](Self::enter) took for the same items, and copies back
    /// what is due. All that the construct has queued is finished when it returns.
    #[inline(always)]
    pub fn leave(&mut self, items: &[Item]) -> Result<(), Error> {
        if self.memory.copies_back_early() {
            self.leave_in_two_steps(items)?;
        } else {
            for held in self.held.iter().rev() {
                self.release(held, items, false)?;
            }
        }
        if self.shared {
            self.point_back_at_the_host(items)?;
        }
        for &(index, device) in &self.privates {
            let item = &items[index];
            self.memory.set_name(item.name);
            self.memory.free(item.range()?, device).map_err(|fault| item.error(fault))?;
        }
        Ok(())
    }

    #[inline(never)]
    fn leave_in_two_steps(&self, items: &[Item]) -> Result<(), Error> {
        // After a failure the rest is still done, so that no other thread waits for ever.
        let mut failure = None;
        let mut note = |outcome: Result<(), Error>| {
            if let Err(error) = outcome {
                failure.get_or_insert(error);
            }
        };
        for held in self.held.iter().rev() {
            note(self.copy_early(held, items));
        }
        note(self.finish());
        // Our own early copies go first, since releasing the rest may wait for other constructs'.
        let mut others = false;
        for held in self.held.iter().rev() {
            match held.early.get() {
                true => note(self.release(held, items, true)),
                false => others = true,
            }
        }
        if others {
            for held in self.held.iter().rev().filter(|held| !held.early.get()) {
                note(self.release(held, items, true));
            }
        }
        failure.map_or(Ok(()), Err)
    }

    /// Queues the copies from one entry that are due if no other construct refers to it meanwhile.
    #[inline]
    fn copy_early(&self, held: &Held, items: &[Item]) -> Result<(), Error> {
        let State::Live(mapping) = &mut *held.entry.lock() else { return Ok(()) };
        let last =
            mapping.ends_at(remaining(mapping, held)) && mapping.early_copy == EarlyCopy::None;
        if last {
            mapping.early_copy = EarlyCopy::Current;
            held.early.set(true);
        }
        self.copy_back(held, mapping, items, last).map(drop)
    }

    /// Does all that the construct does to one entry in one step, so that no thread finds the
    /// storage unmapped before the host has its final value. It is the second of `two_steps` if
    /// early copies have been made.
    #[inline(always)]
    fn release(&self, held: &Held, items: &[Item], two_steps: bool) -> Result<(), Error> {
        let (entry, first) = (&*held.entry, &items[held.first_item as usize]);
        let early = two_steps && held.early.get();
        let mut state = entry.lock();
        if two_steps && !early {
            state = wait_for_early_copy(held, state);
        }
        let State::Live(mapping) = &mut *state else { return Ok(()) };

        let copied = early && mapping.end_early_copy();
        mapping.references = remaining(mapping, held);
        let last = mapping.ends_at(mapping.references);
        // Copies that are due `always` are among the early ones, if there are such.
        let is_due = !two_steps || last && !copied;
        if is_due && self.copy_back(held, mapping, items, last)? {
            self.memory.finish().map_err(|fault| first.error(fault))?;
        }
        self.memory.set_name(first.name);
        let change = if last { Change::Removed } else { Change::Left };
        self.memory.report(change, || entry.summary(mapping));
        if last {
            entry.unmap(&mut state, self.memory).map_err(|fault| first.error(fault))?;
        }
        Ok(())
    }

    /// Copies the items of one entry that are due, and says whether there were any.
    #[inline(always)]
    fn copy_back(
        &self,
        held: &Held,
        mapping: &Mapping,
        items: &[Item],
        last: bool,
    ) -> Result<bool, Error> {
        let mut any = false;
        for item in self.items_in(held, items) {
            if item.map.has(MapType::FROM) && (last || item.map.has(MapType::ALWAYS)) {
                let range = held.entry.clip(&(item.begin..item.begin + item.size));
                self.memory.set_name(item.name);
                let copied = mapping.copy(self.memory, MapType::FROM, range);
                copied.map_err(|fault| item.error(fault))?;
                any = true;
            }
        }
        Ok(any)
    }

    /// With shared memory, storage is still in use after its `close` copy has gone. Device code
    /// reaches a `declare target` variable through a pointer, which must not be left at that copy.
    fn point_back_at_the_host(&self, items: &[Item]) -> Result<(), Error> {
        for item in self.held.iter().flat_map(|held| self.items_in(held, items)) {
            if item.map.has(MapType::POINTER_AND_OBJECT)
                && !item.map.has(MapType::RETURNED)
                && self.table.device_address(item.base).is_some()
                && self.table.device_address(item.begin).is_none()
            {
                let attached =
                    self.attach_if_present(item, self.host_base(item) as u64, |_, _| true);
                attached.map_err(|fault| item.error(fault))?;
            }
        }
        self.finish()
    }
}

/// The reference counts that a mapping has once the construct has ended.
#[inline(always)]
fn remaining(mapping: &Mapping, held: &Held) -> [u64; 2] {
    [0, 1].map(|count| mapping.references[count].saturating_sub(held.dropped[count]))
}

/// Storage must not be freed while another construct's copy from it is unfinished.
#[inline]
fn wait_for_early_copy<'e>(
    held: &'e Held,
    mut state: SpinGuard<'e, State>,
) -> SpinGuard<'e, State> {
    let mut backoff = Backoff::default();
    while let State::Live(mapping) = &*state
        && mapping.early_copy != EarlyCopy::None
        && mapping.ends_at(remaining(mapping, held))
    {
        drop(state);
        backoff.pause();
        state = held.entry.lock();
    }
    state
}
