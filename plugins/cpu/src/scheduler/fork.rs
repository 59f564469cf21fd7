//! State that the child of a `fork` repairs before it first uses it.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(super) struct RepairedAfterFork<T> {
    value: UnsafeCell<T>,
    /// The generation for which a thread last began a repair.
    begun: AtomicU32,
    /// The generation for which `value` is sound.
    repaired: AtomicU32,
}

// SAFETY: one thread changes the value, before any thread of its process is given a reference.
unsafe impl<T: Send + Sync> Sync for RepairedAfterFork<T> {}

impl<T> RepairedAfterFork<T> {
    /// Fails only for want of memory.
    pub(super) fn new(value: T) -> Option<Self> {
        tenon_fork::watch().then_some(())?;
        let generation = tenon_fork::generation();
        Some(Self { value: value.into(), begun: generation.into(), repaired: generation.into() })
    }

    /// The value, after `repair` if this is its first use since a fork. Other threads wait for the
    /// repair, so it must not block.
    #[inline]
    pub(super) fn get(&self, repair: fn(&mut T)) -> &T {
        let generation = tenon_fork::generation();
        if self.repaired.load(Acquire) != generation {
            self.repair(generation, repair);
        }
        // SAFETY: this process will not change the value again.
        unsafe { &*self.value.get() }
    }

    #[cold]
    fn repair(&self, generation: u32, repair: fn(&mut T)) {
        if self.begun.swap(generation, Relaxed) != generation {
            // SAFETY: the threads that held references stayed in the parent, and new ones wait.
            repair(unsafe { &mut *self.value.get() });
            self.repaired.store(generation, Release);
        }
        while self.repaired.load(Acquire) != generation {
            std::thread::yield_now();
        }
    }
}
