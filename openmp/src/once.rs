//! Doing a thing once, when whoever waits for it may hold the loader's lock.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::stack;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value that lasts for good. Nobody waits for it: each racer makes its own, and the first wins.
#[derive(Debug)]
pub struct Race<T>(AtomicPtr<T>);

impl<T: Sync + 'static> Race<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or to a box that is never freed.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        self.get().unwrap_or_else(|| self.publish(make()))
    }

    /// Replaces the value. The old one is kept, since other threads may be reading it.
    pub fn replace(&self, value: T) {
        self.0.store(Box::into_raw(Box::new(value)), Release);
    }

    #[cold]
    pub fn publish(&self, value: T) -> &'static T {
        let mine = Box::into_raw(Box::new(value));
        let first = self.0.compare_exchange(ptr::null_mut(), mine, AcqRel, Acquire).err();
        if first.is_some() {
            // SAFETY: no other thread has seen it.
            drop(unsafe { Box::from_raw(mine) });
        }
        // SAFETY: it is published, so never freed.
        unsafe { &*first.unwrap_or(mine) }
    }
}

/// Guards code of the program's or a tool's that must not run twice. Other threads wait for it.
/// One that may hold the loader's lock gives up in the end, since the code may be waiting for that.
#[derive(Debug, Default)]
pub struct Once(AtomicU64);

const NEW: u64 = 0;
/// Any other state is the thread that is running the code.
const DONE: u64 = 1;
const PATIENCE: Duration = Duration::from_secs(10);

impl Once {
    pub fn is_done(&self) -> bool {
        self.0.load(Acquire) == DONE
    }

    /// Lets the code run again, and says whether it had run.
    pub fn reset(&self) -> bool {
        self.0.compare_exchange(DONE, NEW, AcqRel, Acquire).is_ok()
    }

    /// Runs `code` unless it has been started. Gives false if it gave up waiting for that to end.
    #[must_use]
    pub fn run(&self, code: impl FnOnce()) -> bool {
        // SAFETY: it has no preconditions.
        let me = unsafe { libc::pthread_self() };
        match self.0.compare_exchange(NEW, me, AcqRel, Acquire) {
            Ok(_) => {
                code();
                self.0.store(DONE, Release);
            }
            Err(DONE) => {}
            Err(runner) if runner == me => {}
            Err(runner) => {
                let deadline = stack::is_in_loader().then(|| Instant::now() + PATIENCE);
                while self.0.load(Acquire) == runner {
                    if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                        return false;
                    }
                    thread::sleep(Duration::from_micros(100));
                }
            }
        }
        true
    }
}
