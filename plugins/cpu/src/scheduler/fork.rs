//! State that the child of a `fork` repairs before it first uses it.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

/// How many forks lie between this process and the one that first opened a device.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// Fails only for want of memory.
fn count_forks() -> Option<()> {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    static COUNTING: AtomicBool = AtomicBool::new(false);
    // Two threads may both register the handler, which does no harm. Waiting could deadlock.
    if !COUNTING.load(Acquire) {
        // SAFETY: the handler only touches an atomic, and glibc drops it if we are unloaded.
        (unsafe { libc::pthread_atfork(None, None, Some(in_child)) } == 0).then_some(())?;
        COUNTING.store(true, Release);
    }
    Some(())
}

pub(super) struct RepairedAfterFork<T> {
    value: UnsafeCell<T>,
    /// The value of `FORKS` for which a thread last began a repair.
    begun: AtomicU32,
    /// The value of `FORKS` for which `value` is sound.
    repaired: AtomicU32,
}

// SAFETY: one thread changes the value, before any thread of its process is given a reference.
unsafe impl<T: Send + Sync> Sync for RepairedAfterFork<T> {}

impl<T> RepairedAfterFork<T> {
    /// Fails only for want of memory.
    pub(super) fn new(value: T) -> Option<Self> {
        count_forks()?;
        let forks = FORKS.load(Relaxed);
        Some(Self { value: value.into(), begun: forks.into(), repaired: forks.into() })
    }

    /// The value, after `repair` if this is its first use since a fork. Other threads wait for the
    /// repair, so it must not block.
    #[inline]
    pub(super) fn get(&self, repair: fn(&mut T)) -> &T {
        let forks = FORKS.load(Relaxed);
        if self.repaired.load(Acquire) != forks {
            self.repair(forks, repair);
        }
        // SAFETY: this process will not change the value again.
        unsafe { &*self.value.get() }
    }

    #[cold]
    fn repair(&self, forks: u32, repair: fn(&mut T)) {
        if self.begun.swap(forks, Relaxed) != forks {
            // SAFETY: the threads that held references stayed in the parent, and new ones wait.
            repair(unsafe { &mut *self.value.get() });
            self.repaired.store(forks, Release);
        }
        while self.repaired.load(Acquire) != forks {
            std::thread::yield_now();
        }
    }
}
