//! Data that threads use without writing to each other's cache lines.
//!
//! A thread has only a number of its own, with no destructor: registering one takes the loader's
//! lock, which a library's constructor on another thread may hold.

use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use smallvec::SmallVec;

use crate::spin::{SpinGuard, SpinLock};

const SLOTS: usize = 32;

/// Two lines, since processors fetch them in pairs.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// One value for each thread. Past 32 threads, some share.
#[derive(Debug, Default)]
pub struct PerThread<T>([Padded<SpinLock<T>>; SLOTS]);

impl<T> PerThread<T> {
    /// Locks the calling thread's value.
    #[inline]
    pub fn mine(&self) -> SpinGuard<'_, T> {
        self.0[slot()].0.lock()
    }

    /// Locks the values in turn.
    pub fn each(&self) -> impl Iterator<Item = SpinGuard<'_, T>> {
        self.0.iter().map(|slot| slot.0.lock())
    }
}

/// A lock for which a reader takes only its own slot, and a writer every slot that has been used.
#[derive(Debug, Default)]
pub struct ReadMostly<T> {
    slots: PerThread<()>,
    /// The highest slot that a reader may be holding. It grows only under slot 0.
    highest: AtomicUsize,
    value: UnsafeCell<T>,
}

// SAFETY: as for `RwLock`: `write` excludes every other access to the value.
unsafe impl<T: Send + Sync> Sync for ReadMostly<T> {}

impl<T> ReadMostly<T> {
    /// Reads the value.
    #[inline(always)]
    pub fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        let slot = slot();
        if slot > self.highest.load(Acquire) {
            self.start_using(slot);
        }
        let _guard = self.slots.0[slot].0.lock();
        // SAFETY: a writer holds every slot up to `highest`, so this one too.
        read(unsafe { &*self.value.get() })
    }

    #[cold]
    fn start_using(&self, slot: usize) {
        let _no_writer = self.slots.0[0].0.lock();
        self.highest.fetch_max(slot, Release);
    }

    /// Changes the value, while every reader waits.
    pub fn write<R>(&self, write: impl FnOnce(&mut T) -> R) -> R {
        let mut slots = self.slots.each();
        let _first = slots.next();
        let _rest: SmallVec<[_; SLOTS]> = slots.take(self.highest.load(Relaxed)).collect();
        // SAFETY: every slot that a reader can hold is held, and no other comes into use meanwhile.
        write(unsafe { &mut *self.value.get() })
    }
}

/// Counts the threads that are in some part of the code.
#[derive(Debug)]
pub struct ThreadCount([Padded<AtomicUsize>; SLOTS]);

/// One thread's part in a [`ThreadCount`], until it is dropped.
#[derive(Debug)]
pub struct Counted<'a>(&'a AtomicUsize);

impl ThreadCount {
    /// No thread.
    pub const fn zero() -> Self {
        Self([const { Padded(AtomicUsize::new(0)) }; SLOTS])
    }

    /// Counts the calling thread.
    #[inline]
    pub fn enter(&self) -> Counted<'_> {
        let count = &self.0[slot()].0;
        count.fetch_add(1, SeqCst);
        Counted(count)
    }

    /// Whether no thread is counted.
    pub fn is_zero(&self) -> bool {
        self.0.iter().all(|count| count.0.load(SeqCst) == 0)
    }
}

impl Drop for Counted<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_sub(1, Release);
    }
}

#[inline]
fn slot() -> usize {
    #[cold]
    fn next() -> usize {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        NEXT.fetch_add(1, Relaxed) % SLOTS
    }
    thread_local!(static SLOT: Cell<usize> = const { Cell::new(SLOTS) });
    SLOT.with(|slot| {
        if slot.get() == SLOTS {
            slot.set(next());
        }
        slot.get() % SLOTS
    })
}
