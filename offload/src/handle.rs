//! Tables that turn handles into objects.
//!
//! A handle holds its object's kind, a generation and the index of a slot. Slots never move and are
//! never freed, so a lookup needs no lock. Since a slot is reused, what it holds is atomic or has a
//! lock of its own: [`Owned`] is such a holder for any object.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::api::*;
use crate::error::{Error, Result, error};

const INDEX_BITS: u32 = 24;
const INDEX_MASK: usize = (1 << INDEX_BITS) - 1;
const KIND_SHIFT: u32 = INDEX_BITS + u32::BITS;
/// What a free slot holds in place of a handle. No slot has its index.
const FREE: usize = usize::MAX;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy)]
pub enum Kind {
    Platform = 1,
    Device,
    Queue,
    Event,
    Program,
    Symbol,
}

impl Kind {
    #[cold]
    fn refusal(self, handle: Handle) -> Error {
        let (name, code) = match self {
            Self::Platform => ("platform", OL_ERRC_INVALID_PLATFORM),
            Self::Device => ("device", OL_ERRC_INVALID_DEVICE),
            Self::Queue => ("queue", OL_ERRC_INVALID_QUEUE),
            Self::Event => ("event", OL_ERRC_INVALID_EVENT),
            // LLVM 22 has no codes for these two.
            Self::Program => ("program", OL_ERRC_INVALID_ARGUMENT),
            Self::Symbol => ("symbol", OL_ERRC_INVALID_ARGUMENT),
        };
        match handle.0 {
            0 => error!(OL_ERRC_INVALID_NULL_HANDLE, "the {name} is null"),
            it if it >> KIND_SHIFT == self as usize => error!(code, "the {name} no longer exists"),
            _ => error!(code, "the handle is not that of any {name}"),
        }
    }
}

/// What a table's slots hold.
pub trait Contents {
    /// Those of a free slot.
    const EMPTY: Self;
}

/// The slots that are part of the table itself. Finding one of them takes a single comparison.
const INLINE_SLOTS: usize = 128;

pub struct Table<T> {
    kind: Kind,
    first: [Slot<T>; INLINE_SLOTS],
    rest: boxcar::Vec<Slot<T>>,
    spare: Mutex<Spare>,
}

struct Slot<T> {
    handle: AtomicUsize,
    value: T,
}

impl<T: Contents> Slot<T> {
    const fn free() -> Self {
        Self { handle: AtomicUsize::new(FREE), value: T::EMPTY }
    }
}

struct Spare {
    /// The free slots that have been used before.
    indices: Vec<usize>,
    /// The first slot that has not.
    unused: usize,
    /// That of the latest handle.
    generation: u32,
}

impl<T: Contents> Table<T> {
    pub const fn new(kind: Kind, generation: u32) -> Self {
        let spare = Mutex::new(Spare { indices: Vec::new(), unused: 0, generation });
        let first = [const { Slot::free() }; INLINE_SLOTS];
        Self { kind, first, rest: boxcar::Vec::new(), spare }
    }

    fn slot(&self, index: usize) -> Option<&Slot<T>> {
        self.first.get(index).or_else(|| self.rest.get(index - INLINE_SLOTS))
    }

    /// Takes a slot, which `fill` prepares, given the handle that it will have.
    pub fn insert(&self, fill: impl FnOnce(&T, Handle)) -> Result<Handle> {
        let mut spare = lock(&self.spare);
        let index = match spare.indices.pop() {
            Some(index) => index,
            None if spare.unused < INDEX_MASK => {
                spare.unused += 1;
                spare.unused - 1
            }
            None => {
                return Err(error!(OL_ERRC_OUT_OF_RESOURCES, "{INDEX_MASK} handles are in use"));
            }
        };
        // The lock keeps the pushes in the order of their indices.
        let slot = self.slot(index).unwrap_or_else(|| &self.rest[self.rest.push(Slot::free())]);
        spare.generation = spare.generation.wrapping_add(1);
        let handle =
            (self.kind as usize) << KIND_SHIFT | (spare.generation as usize) << INDEX_BITS | index;
        drop(spare);
        fill(&slot.value, Handle(handle));
        slot.handle.store(handle, Release);
        Ok(Handle(handle))
    }

    /// Finds a live object if it is in one of the inline slots.
    #[inline(always)]
    pub fn get_inline(&self, handle: Handle) -> Option<&T> {
        let slot = &self.first[handle.0 % INLINE_SLOTS];
        (slot.handle.load(Acquire) == handle.0 && handle.0 != FREE).then_some(&slot.value)
    }

    #[inline(always)]
    pub fn get(&self, handle: Handle) -> Result<&T> {
        self.get_inline(handle).map_or_else(|| self.get_any(handle), Ok)
    }

    #[cold]
    fn get_any(&self, handle: Handle) -> Result<&T> {
        match self.slot(handle.0 & INDEX_MASK) {
            Some(slot) if slot.handle.load(Acquire) == handle.0 => Ok(&slot.value),
            _ => Err(self.kind.refusal(handle)),
        }
    }

    /// Makes a handle stale, and has `empty` take what its slot holds.
    pub fn remove<R>(&self, handle: Handle, empty: impl FnOnce(&T) -> R) -> Result<R> {
        let index = handle.0 & INDEX_MASK;
        let end =
            |slot: &&Slot<T>| slot.handle.compare_exchange(handle.0, FREE, AcqRel, Relaxed).is_ok();
        let slot = self.slot(index).filter(end).ok_or_else(|| self.kind.refusal(handle))?;
        let taken = empty(&slot.value);
        lock(&self.spare).indices.push(index);
        Ok(taken)
    }

    fn handles(&self) -> impl Iterator<Item = Handle> {
        let slots = self.first.iter().chain(self.rest.iter().map(|(_, slot)| slot));
        let all = slots.take(lock(&self.spare).unused).map(|slot| slot.handle.load(Acquire));
        all.filter(|&handle| handle != FREE).map(Handle)
    }

    /// Removes every object.
    pub fn drain<R>(&self, empty: impl Fn(&T) -> R) -> Vec<R> {
        self.handles().filter_map(|handle| self.remove(handle, &empty).ok()).collect()
    }
}

/// A slot's object, which lives on while a call that looked it up is using it.
pub struct Owned<T>(Mutex<Option<Arc<T>>>);

impl<T> Contents for Owned<T> {
    const EMPTY: Self = Self(Mutex::new(None));
}

impl<T> Owned<T> {
    pub fn set(&self, object: T) {
        *lock(&self.0) = Some(Arc::new(object));
    }

    pub fn get(&self) -> Option<Arc<T>> {
        lock(&self.0).clone()
    }

    pub fn take(&self) -> Option<Arc<T>> {
        lock(&self.0).take()
    }
}

impl<T> Table<Owned<T>> {
    pub fn add(&self, make: impl FnOnce(Handle) -> T) -> Result<Handle> {
        self.insert(|slot, handle| slot.set(make(handle)))
    }

    pub fn object(&self, handle: Handle) -> Result<Arc<T>> {
        self.get(handle)?.get().ok_or_else(|| self.kind.refusal(handle))
    }

    pub fn objects(&self) -> impl Iterator<Item = Arc<T>> {
        self.handles().filter_map(|handle| self.object(handle).ok())
    }

    pub fn take(&self, handle: Handle) -> Result<Arc<T>> {
        self.remove(handle, Owned::take)?.ok_or_else(|| self.kind.refusal(handle))
    }

    pub fn take_all(&self) -> Vec<Arc<T>> {
        self.drain(Owned::take).into_iter().flatten().collect()
    }
}
