//! One range of host storage, and what corresponds to it on the device.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::item::POINTER_SIZE;
use crate::spin::{Backoff, SpinGuard, SpinLock};
use crate::{Fault, MapType, Marker, Memory, Summary};

/// Why storage is on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A `map` clause named it.
    Mapped,
    /// It is the base pointer of a mapped section. Before version 22, clang describes `map(p[:n])`
    /// and `map(p, p[:n])` alike, so the pointer is kept for as long as such sections are.
    BasePointer,
    /// A `declare target` directive. Only `ompx_hold` references are counted.
    Declared,
    /// `omp_target_associate_ptr`. Only `ompx_hold` references are counted.
    Associated,
}

impl Origin {
    /// Whether the storage is ours to free when the last reference goes.
    pub const fn is_counted(self) -> bool {
        matches!(self, Self::Mapped | Self::BasePointer)
    }
}

pub(crate) const FILLED: u64 = 0;
pub(crate) const FILLING: u64 = u64::MAX;

/// Aligned so that neither its lock nor its `Arc`'s counters share a line with another entry's.
#[derive(Debug)]
#[repr(align(64))]
pub(crate) struct Entry {
    pub host: Range<usize>,
    /// The base address of the item that made it, if that is below the range; else the start.
    pub base: usize,
    /// Whether the construct that mapped it has yet to copy its members and attach its pointers:
    /// [`FILLED`], [`FILLING`], or the [`Marker`] after which it has.
    pub filling: AtomicU64,
    state: SpinLock<State>,
}

/// It has a tag of its own, which is quicker to read than one hidden in the mapping.
#[derive(Debug)]
#[repr(u8)]
pub(crate) enum State {
    /// Not mapped, but in the index, so that mapping the same range again writes only here.
    Vacant,
    Live(Mapping),
    /// No longer in the index.
    Evicted,
}

#[derive(Debug)]
pub(crate) struct Mapping {
    pub host: usize,
    pub device: u64,
    pub origin: Origin,
    /// The ordinary references, and those with `ompx_hold`.
    pub references: [u64; 2],
    /// The name of the item that made it.
    pub name: usize,
    pub early_copy: EarlyCopy,
    /// By the host address of each attached pointer. Most storage has none, and even an empty map
    /// takes time to drop.
    attached: Option<BTreeMap<usize, Attachment>>,
}

/// What a pointer was last attached to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attachment {
    /// The value that it was given on the device.
    pub value: u64,
    /// Where the section that it was attached to starts on the host.
    pub target: usize,
}

/// The copy back that a construct queues before it drops what it expects to be the last reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EarlyCopy {
    None,
    Current,
    /// Another construct has referred to the storage since, and may have changed it.
    Outdated,
}

/// Which of the two reference counts an item changes.
#[inline]
pub(crate) fn counter(map: MapType) -> usize {
    usize::from(map.has(MapType::HOLD))
}

impl Entry {
    pub fn vacant(host: Range<usize>, base: usize) -> Self {
        Self { host, base, filling: AtomicU64::new(FILLED), state: SpinLock::new(State::Vacant) }
    }

    #[inline]
    pub fn lock(&self) -> SpinGuard<'_, State> {
        self.state.lock()
    }

    /// Marks a vacant entry as evicted. It never waits, since the caller holds up every reader.
    pub fn try_evict(&self) -> bool {
        let Some(mut state) = self.state.try_lock() else { return false };
        let vacant = matches!(*state, State::Vacant);
        if vacant {
            *state = State::Evicted;
        }
        vacant
    }

    #[inline]
    pub fn contains(&self, range: &Range<usize>) -> bool {
        self.host.start <= range.start && range.end <= self.host.end
    }

    /// The part of a range that lies in this entry.
    #[inline]
    pub fn clip(&self, range: &Range<usize>) -> Range<usize> {
        range.start.max(self.host.start)..range.end.min(self.host.end)
    }

    /// The addresses below the start from which a pointer still matches this entry.
    pub fn gap(&self) -> Range<usize> {
        self.base..self.host.start
    }

    pub fn summary(&self, mapping: &Mapping) -> Summary {
        let &Mapping { device, origin, references, name, .. } = mapping;
        Summary { host: self.host.clone(), device, origin, references, name }
    }

    #[inline]
    pub fn is_filled(&self) -> bool {
        self.filling.load(Ordering::Acquire) == FILLED
    }

    /// Returns once the storage has its initial contents.
    #[inline]
    pub fn wait_until_filled(&self, memory: &impl Memory) -> Result<(), Fault> {
        let mut backoff = Backoff::default();
        loop {
            match self.filling.load(Ordering::Acquire) {
                FILLED => return Ok(()),
                FILLING => memory.wait_for(None)?,
                marker => return memory.wait_for(Marker::new(marker)),
            }
            backoff.pause();
        }
    }

    /// Ends the mapping, whatever its references. `state` is this entry's.
    #[inline(always)]
    pub fn unmap(&self, state: &mut State, memory: &impl Memory) -> Result<(), Fault> {
        let State::Live(mapping) = state else { return Ok(()) };
        let (device, origin) = (mapping.device, mapping.origin);
        *state = State::Vacant;
        if origin.is_counted() { memory.free(self.host.clone(), device) } else { Ok(()) }
    }
}

impl Mapping {
    #[inline]
    pub fn new(host: usize, device: u64, origin: Origin, name: usize) -> Self {
        let (early_copy, attached) = (EarlyCopy::None, None);
        Self { host, device, origin, references: [0; 2], name, early_copy, attached }
    }

    /// Whether the mapping ends when it has these reference counts.
    #[inline]
    pub fn ends_at(&self, references: [u64; 2]) -> bool {
        self.origin.is_counted() && references == [0; 2]
    }

    /// Notes that the early copy has finished, and says whether it gave the host the final value.
    #[inline]
    pub fn end_early_copy(&mut self) -> bool {
        mem::replace(&mut self.early_copy, EarlyCopy::None) == EarlyCopy::Current
    }

    /// The device address for a host address, which as a base may lie outside the storage.
    #[inline]
    pub fn translate(&self, host: usize) -> u64 {
        self.device.wrapping_add(host.wrapping_sub(self.host) as u64)
    }

    pub fn attachment(&self, at: usize) -> Option<Attachment> {
        self.attached.as_ref()?.get(&at).copied()
    }

    /// Sets a pointer on the device, and says whether it wrote it. A pointer that was last attached
    /// with the same value is written only if `rewrite` says so.
    pub fn attach(
        &mut self,
        memory: &impl Memory,
        at: usize,
        attachment: Attachment,
        rewrite: impl FnOnce() -> bool,
    ) -> Result<bool, Fault> {
        let earlier = self.attached.get_or_insert_default().insert(at, attachment);
        if earlier.is_some_and(|earlier| earlier.value == attachment.value) && !rewrite() {
            return Ok(false);
        }
        memory.write_pointer(self.translate(at), attachment.value).map(|()| true)
    }

    /// Copies a range in the direction given, `TO` or `FROM`, but for its attached pointers.
    #[inline(always)]
    pub fn copy(
        &self,
        memory: &impl Memory,
        direction: MapType,
        range: Range<usize>,
    ) -> Result<(), Fault> {
        if self.attached.is_none() || range.is_empty() {
            self.copy_whole(memory, direction, range)
        } else {
            self.copy_around_pointers(memory, direction, range)
        }
    }

    #[inline(always)]
    fn copy_whole(
        &self,
        memory: &impl Memory,
        direction: MapType,
        range: Range<usize>,
    ) -> Result<(), Fault> {
        match self.translate(range.start) {
            _ if range.is_empty() => Ok(()),
            device if direction.has(MapType::TO) => memory.copy_to_device(range, device),
            device => memory.copy_to_host(range, device),
        }
    }

    #[inline(never)]
    fn copy_around_pointers(
        &self,
        memory: &impl Memory,
        direction: MapType,
        range: Range<usize>,
    ) -> Result<(), Fault> {
        let mut next = range.start;
        let first = range.start.saturating_sub(POINTER_SIZE - 1);
        for (&pointer, _) in self.attached.iter().flat_map(|it| it.range(first..range.end)) {
            self.copy_whole(memory, direction, next..pointer)?;
            next = pointer + POINTER_SIZE;
        }
        self.copy_whole(memory, direction, next..range.end)
    }
}
