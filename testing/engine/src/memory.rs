//! Allocations, and the ranges that work may touch.

use std::ops::Range;

use crate::arena::{Arena, GRAIN};
use crate::code::{self, Result, require};
use crate::{Handle, Hardware, State, Work, misuse};

/// All that the vendors promise. An allocation gets no more by luck than its length gives it.
const ALIGNMENT: u64 = 256;
/// New memory is not cleared: it starts with this byte, up to `POISONED` of them.
const POISON: u8 = 0xa5;
const POISONED: u64 = 1 << 20;

/// What an allocation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Memory that only its context's kernels can dereference.
    Device,
    /// Memory that the host and all kernels can.
    Pinned,
    /// Device memory that a module owns.
    Globals,
    /// Like pinned memory, but freed as device memory is.
    Managed,
    /// The mirror of registered host memory.
    Registered,
}

impl Memory {
    /// Whether the host and every context's kernels can dereference it.
    pub(crate) fn is_shared(self) -> bool {
        !matches!(self, Self::Device | Self::Globals)
    }
}

#[derive(Debug)]
pub(crate) struct Allocation {
    pub context: Handle,
    pub memory: Memory,
    pub length: u64,
    pub block: Range<u64>,
}

impl State {
    /// Allocates at the end of a block, so that a kernel that overruns it soon faults.
    pub fn allocate(&mut self, context: Handle, memory: Memory, length: u64) -> Result<u64> {
        let room = if memory.is_shared() { Hardware::MEMORY } else { self.room(context) };
        require(length <= room, code::OUT_OF_MEMORY)?;
        let arena = self.arena();
        let block = arena.take(length).ok_or(code::OUT_OF_MEMORY)?;
        let address = block.end - length.next_multiple_of(ALIGNMENT);
        if memory != Memory::Globals
            && arena.fill(address, &[POISON], length.min(POISONED)).is_err()
        {
            arena.give_back(&block);
            return Err(code::OUT_OF_MEMORY);
        }
        if memory.is_shared() {
            arena.expose(&block);
        }
        self.allocations.insert(address, Allocation { context, memory, length, block });
        Ok(address)
    }

    /// The free bytes on a context's device.
    pub fn room(&self, context: Handle) -> u64 {
        let device = |context| self.contexts[&context].device;
        let used = (self.allocations.values())
            .filter(|it| !it.memory.is_shared() && device(it.context) == device(context))
            .map(|it| it.length.next_multiple_of(GRAIN));
        Hardware::MEMORY - used.sum::<u64>()
    }

    /// The context that owns the allocation of this kind that starts at `address`.
    pub fn owner_of(&self, memory: Memory, address: u64) -> Handle {
        match self.allocations.get(&address) {
            Some(allocation) if allocation.memory == memory => allocation.context,
            _ => misuse!("{address:#x} does not start a live allocation of {memory:?} memory"),
        }
    }

    /// Whether an address is in a context's own memory, or in memory that all contexts share.
    pub fn belongs_to(&self, context: Handle, address: u64) -> bool {
        let found = self.allocations.range(..=address).next_back();
        found.is_some_and(|(_, it)| it.context == context || it.memory.is_shared())
    }

    /// Frees an allocation, without waiting for anything.
    pub fn free(&mut self, memory: Memory, address: u64) -> Result {
        self.usable(self.owner_of(memory, address))?;
        let block = &self.allocations[&address].block;
        if self.unfinished(|_, work| work.addresses().any(|used| block.contains(&used))) {
            misuse!("{address:#x} is freed while unfinished work uses it");
        }
        self.discard_memory(|start, _| start == address);
        Ok(())
    }

    pub(crate) fn discard_memory(&mut self, chosen: impl Fn(u64, &Allocation) -> bool) {
        let Some(arena) = &mut self.arena else { return };
        self.allocations.retain(|&address, allocation| {
            let discard = chosen(address, allocation);
            if discard {
                arena.give_back(&allocation.block);
            }
            !discard
        });
    }

    /// The kind as which the call that frees device memory takes an address.
    pub fn device_or_managed(&self, address: u64) -> Memory {
        self.holding(address, 1).filter(|&it| it == Memory::Managed).unwrap_or(Memory::Device)
    }

    /// Whether the address is in pinned or managed memory, or is the device's for registered memory.
    pub(crate) fn is_host_visible(&self, address: u64) -> bool {
        self.holding(address, 1).is_some_and(Memory::is_shared)
    }

    /// Whether a host address is in none of the memory that the driver knows.
    pub fn is_pageable(&self, address: u64) -> bool {
        self.device_address(address).is_err()
    }

    /// Whether the address is, or once could have been, one that the driver gave out.
    pub fn is_in_arena(&self, address: u64) -> bool {
        self.arena.as_ref().is_some_and(|arena| arena.range.contains(&address))
    }

    /// Requires that a range lies within one allocation or one global.
    pub(crate) fn check_device_range(&self, address: u64, length: u64) -> Result {
        let mut globals = self.modules.values().flat_map(|module| module.globals.values());
        let within = match self.holding(address, length) {
            Some(Memory::Globals) => {
                globals.any(|it| it.start <= address && address + length <= it.end)
            }
            found => found.is_some(),
        };
        require(within, code::INVALID_VALUE)
    }

    /// Requires that the destination and the source of a copy could be as long as these.
    pub fn check_spans(&self, copy: &Work, [to, from]: [(u64, u64); 2]) -> Result {
        let check = |is_host, (address, length)| match is_host {
            true => self.check_host_range(address, length),
            false => self.check_device_range(address, length),
        };
        check(matches!(copy, Work::Download { .. }), to)?;
        check(matches!(copy, Work::Upload { .. }), from)
    }

    /// Requires that a range may be host memory.
    pub(crate) fn check_host_range(&self, address: u64, length: u64) -> Result {
        let kind = self.holding(address, length);
        if self.is_in_arena(address) && !matches!(kind, Some(Memory::Pinned | Memory::Managed)) {
            misuse!("the {length} bytes at {address:#x} are not host memory");
        }
        require(address != 0 && !self.straddles_registration(address, length), code::INVALID_VALUE)
    }

    fn holding(&self, address: u64, length: u64) -> Option<Memory> {
        let (start, allocation) = self.allocations.range(..=address).next_back()?;
        (address.checked_add(length)? <= start + allocation.length).then_some(allocation.memory)
    }

    pub(crate) fn arena(&mut self) -> &mut Arena {
        self.arena.get_or_insert_with(Arena::new)
    }
}
