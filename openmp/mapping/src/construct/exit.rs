//! Exit from a construct.

use super::{Construct, Use};
use crate::entry::{State, counter};
use crate::item::Role;
use crate::{Error, Fault, Item, MapType, Memory, Origin};

impl<M: Memory> Construct<'_, M> {
    /// Unmaps items that an earlier construct mapped. Those that are not present are passed over.
    pub fn exit(&mut self, items: &[Item]) -> Result<(), Error> {
        let table = self.table;
        for (index, item) in items.iter().enumerate() {
            if !matches!(item.role(), Role::Storage | Role::Pointer) {
                continue;
            }
            let range = item.range()?;
            let whole = table.first_live(range.clone(), |entry, _| {
                self.hold(entry, index, false);
                entry.contains(&range)
            });
            if item.map.has(MapType::PRESENT) && !whole.unwrap_or(self.shared) {
                return Err(item.error(Fault::NotPresent));
            }
            if whole.is_some() && self.keeps_base_pointer(item) {
                table.first_live(item.pointer(), |entry, mapping| {
                    if mapping.origin == Origin::BasePointer {
                        self.hold(entry, index, true);
                    }
                });
            }
        }
        for held in &self.held {
            held.entry.wait_until_filled();
        }
        self.leave(items)
    }

    /// Drops the references that [`enter`](Self::enter) took for the same items, and copies back
    /// what is due.
    #[inline]
    pub fn leave(&mut self, items: &[Item]) -> Result<(), Error> {
        if !self.uses.is_sorted() {
            self.uses.sort_unstable();
        }
        for uses in self.uses.chunk_by(|a, b| a.held == b.held).rev() {
            self.release(items, uses)?;
        }
        if self.shared {
            self.point_back_at_the_host(items)?;
        }
        for &(index, device) in &self.privates {
            let item = &items[index];
            self.memory.free(item.range()?, device).map_err(|fault| item.error(fault))?;
        }
        Ok(())
    }

    /// With shared memory, storage is still in use after its `close` copy has gone. Device code
    /// reaches a `declare target` variable through a pointer, which must not be left at that copy.
    fn point_back_at_the_host(&self, items: &[Item]) -> Result<(), Error> {
        for item in self.uses.iter().map(|used| &items[used.item as usize]) {
            if item.map.has(MapType::POINTER_AND_OBJECT)
                && !item.map.has(MapType::RETURNED)
                && self.table.device_address(item.base).is_some()
                && self.table.device_address(item.begin).is_none()
            {
                let attached = self.attach_if_present(item, self.host_base(item) as u64, |_| true);
                attached.map_err(|fault| item.error(fault))?;
            }
        }
        Ok(())
    }

    /// Does all that the construct does to one entry in one step, so that no thread finds the
    /// storage unmapped before the host has its final value.
    #[inline]
    fn release(&self, items: &[Item], uses: &[Use]) -> Result<(), Error> {
        let entry = &self.held[uses[0].held as usize].entry;
        let mut state = entry.lock();
        let State::Live(mapping) = &mut *state else { return Ok(()) };

        let mut remaining = mapping.references;
        for used in uses {
            let map = items[used.item as usize].map;
            let count = counter(map);
            let deleted = map.has(MapType::DELETE) && !used.pointer;
            let left = if deleted { 0 } else { mapping.references[count].saturating_sub(1) };
            remaining[count] = remaining[count].min(left);
        }
        mapping.references = remaining;
        let last = mapping.origin.is_counted() && remaining == [0; 2];

        for used in uses.iter().rev().filter(|used| !used.pointer) {
            let item = &items[used.item as usize];
            if item.map.has(MapType::FROM) && (last || item.map.has(MapType::ALWAYS)) {
                let range = entry.clip(&(item.begin..item.begin + item.size));
                let copied = mapping.copy(self.memory, MapType::FROM, range);
                copied.map_err(|fault| item.error(fault))?;
            }
        }
        if last {
            let unmapped = entry.unmap(&mut state, self.memory);
            unmapped.map_err(|fault| items[uses[0].item as usize].error(fault))?;
        }
        Ok(())
    }
}
