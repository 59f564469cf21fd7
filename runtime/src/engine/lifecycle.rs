//! The three protocols that the lifecycle rests on. `tests/model.rs` checks this file under loom.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use super::sync::{Arc, AtomicPtr, AtomicU32, Mutex, light_fence, lock};

/// A value that exists while it has users, and their number.
pub struct Counted<T>(pub Mutex<Option<(Arc<T>, u64)>>);

impl<T> Counted<T> {
    /// Counts a user, making the value if there is none. No lock is held while one is made or
    /// dropped, so threads that race each make their own, and all but one are dropped unused.
    pub fn acquire<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        if let Some((value, users)) = &mut *lock(&self.0) {
            *users += 1;
            return Ok(Arc::clone(value));
        }
        let ours = Arc::new(make()?);
        let mut current = lock(&self.0);
        let (value, users) = current.get_or_insert_with(|| (Arc::clone(&ours), 0));
        *users += 1;
        Ok(Arc::clone(value))
    }

    /// Uncounts a user; the last lets go of the value. False if there was none.
    pub fn release(&self) -> bool {
        let mut current = lock(&self.0);
        let Some((_, users)) = &mut *current else { return false };
        *users -= 1;
        let last = if *users == 0 { current.take() } else { None };
        drop(current);
        drop(last);
        true
    }

    pub fn get(&self) -> Option<Arc<T>> {
        lock(&self.0).as_ref().map(|(value, _)| Arc::clone(value))
    }
}

/// A cell that is set once, and for which nobody waits: racers each make a value and offer it.
///
/// A once-guard would deadlock when its holder needs the loader's lock and a waiter has it.
pub struct Race<T>(AtomicPtr<T>, PhantomData<std::sync::Arc<T>>);

impl<T> Race<T> {
    pub fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: a pointer that is not null came from `offer`, and lives until `self` is dropped.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Gives the winner, and gives `value` back if it lost.
    pub fn offer(&self, value: T) -> (&T, Option<T>) {
        let ours = Box::into_raw(Box::new(value));
        match self.0.compare_exchange(ptr::null_mut(), ours, AcqRel, Acquire) {
            // SAFETY: as in `get`.
            Ok(_) => (unsafe { &*ours }, None),
            // SAFETY: as in `get`; and nobody else has seen `ours`.
            Err(theirs) => unsafe { (&*theirs, Some(*Box::from_raw(ours))) },
        }
    }
}

impl<T> Drop for Race<T> {
    fn drop(&mut self) {
        let value = self.0.load(Acquire);
        if !value.is_null() {
            // SAFETY: it came from `offer`, and no borrow of it outlives `self`.
            drop(unsafe { Box::from_raw(value) });
        }
    }
}

/// How many calls deep one thread is. Only that thread writes it, so a call shares no cache line.
///
/// A caller enters and then looks at a [`Door`]. A closer shuts the door, makes a heavy fence and
/// then looks at each presence. One of the two always sees the other.
#[derive(Default)]
pub struct Presence(AtomicU32);

impl Presence {
    #[inline(always)]
    pub fn enter(&self) {
        self.0.store(self.0.load(Relaxed) + 1, Relaxed);
        light_fence();
    }

    #[inline(always)]
    pub fn leave(&self) {
        self.0.store(self.0.load(Relaxed) - 1, Release);
    }

    pub fn depth(&self) -> u32 {
        self.0.load(Acquire)
    }
}

/// Whether a plugin may be called, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Open,
    ShutDown,
    Exiting,
    Forked,
}

/// A [`State`] that leaves `Open` once and for all.
#[derive(Default)]
pub struct Door(AtomicU32);

impl Door {
    #[inline(always)]
    pub fn state(&self) -> State {
        match self.0.load(Acquire) {
            0 => State::Open,
            1 => State::ShutDown,
            2 => State::Exiting,
            _ => State::Forked,
        }
    }

    /// True for the one caller that shut it, who alone may tear down what lies behind.
    pub fn shut(&self, why: State) -> bool {
        self.0.compare_exchange(State::Open as u32, why as u32, SeqCst, SeqCst).is_ok()
    }
}
