//! Waiting for another thread by polling.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;
use std::{hint, thread};

/// Pauses between looks at what another thread is about to do, for longer each time.
#[derive(Default)]
pub(crate) struct Backoff(u32);

impl Backoff {
    #[cold]
    pub fn pause(&mut self) {
        const YIELDS: u32 = 16;
        self.0 = self.0.saturating_add(1);
        match self.0.checked_sub(YIELDS) {
            None => thread::yield_now(),
            Some(naps) => thread::sleep(Duration::from_micros(naps.min(500).into())),
        }
    }
}

/// A lock for which waiters poll, and soon sleep between looks. Nobody has to be woken, so unlocking
/// is a plain store, and the pair costs half of what a `Mutex`'s does.
#[derive(Debug, Default)]
pub(crate) struct SpinLock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: as for `Mutex`: only the thread with the guard reaches the value.
unsafe impl<T: Send> Sync for SpinLock<T> {}

/// Gives access to a locked value, until it is dropped.
#[derive(Debug)]
pub struct SpinGuard<'a, T> {
    locked: &'a AtomicBool,
    /// A reference to the cell, since one to the value must not outlive the unlocking.
    value: &'a UnsafeCell<T>,
}

impl<T> SpinLock<T> {
    pub const fn new(value: T) -> Self {
        Self { locked: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub fn try_lock(&self) -> Option<SpinGuard<'_, T>> {
        let Self { locked, value } = self;
        if locked.swap(true, Acquire) { None } else { Some(SpinGuard { locked, value }) }
    }

    #[inline]
    pub fn lock(&self) -> SpinGuard<'_, T> {
        if self.locked.swap(true, Acquire) {
            lock_contended(&self.locked);
        }
        SpinGuard { locked: &self.locked, value: &self.value }
    }
}

#[cold]
fn lock_contended(locked: &AtomicBool) {
    // Most holders are done sooner than a system call would be.
    const SPINS: u32 = 64;
    let (mut spins, mut backoff) = (0..SPINS, Backoff::default());
    while locked.load(Relaxed) || locked.swap(true, Acquire) {
        match spins.next() {
            Some(_) => hint::spin_loop(),
            None => backoff.pause(),
        }
    }
}

impl<T> Deref for SpinGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.value.get() }
    }
}

impl<T> DerefMut for SpinGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.value.get() }
    }
}

impl<T> Drop for SpinGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.locked.store(false, Release);
    }
}
