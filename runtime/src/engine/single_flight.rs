//! Letting one thread do something costly, such as starting a driver, while the others wait.
//!
//! An ordinary once-guard would deadlock when its holder needs the dynamic loader's lock and a
//! waiter has it, as a library's constructor does. So this is only a way to save work: a thread
//! that may hold that lock does the work too, and so does one that has waited too long. Callers
//! publish their result atomically, and release it if another was first.

use std::cell::LazyCell;
use std::ptr;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use once_cell::race::OnceBox;

use super::process::stack;
use super::sync::{Mutex, lock};
use crate::{Error, Result};

/// After this long one waiter takes over, in case the leader is waiting for it through some lock of
/// the application's.
const TAKE_OVER_AFTER: Duration = Duration::from_secs(10);
const RECHECK_INTERVAL: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// The id of the thread that is doing the work, or 0.
pub struct SingleFlight(AtomicI32);

impl SingleFlight {
    pub const fn new() -> Self {
        Self(AtomicI32::new(0))
    }

    /// Gives what `result` finds, waiting for it while another thread works. If it finds nothing
    /// even then, gives the result of `work`.
    pub fn run<T>(&self, result: impl Fn() -> Option<T>, work: impl FnOnce() -> T) -> T {
        let us = LazyCell::new(thread_id);
        let may_wait = LazyCell::new(|| !stack::may_hold_loader_lock());
        let mut waiting_for: Option<(i32, Instant)> = None;
        loop {
            if let Some(result) = result() {
                return result;
            }
            let leader = self.0.load(Ordering::Acquire);
            if leader == *us || leader != 0 && !*may_wait {
                return work();
            }
            let since =
                waiting_for.filter(|&(it, _)| it == leader).map_or_else(Instant::now, |it| it.1);
            waiting_for = Some((leader, since));
            if leader != 0 && is_alive(leader) && since.elapsed() < TAKE_OVER_AFTER {
                self.futex(libc::FUTEX_WAIT, leader);
            } else if self.replace(leader, *us) {
                let result = result().unwrap_or_else(work);
                self.replace(*us, 0);
                self.futex(libc::FUTEX_WAKE, i32::MAX);
                return result;
            }
        }
    }

    fn replace(&self, old: i32, new: i32) -> bool {
        self.0.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    /// Not a mutex and a condition variable, which a forked child could inherit locked.
    fn futex(&self, operation: i32, value: i32) {
        let operation = operation | libc::FUTEX_PRIVATE_FLAG;
        let timeout = ptr::from_ref(&RECHECK_INTERVAL);
        // SAFETY: the word and the timeout are readable.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, timeout) };
    }
}

/// A [`SingleFlight`] for work whose failure is not kept. The threads that were waiting for the same
/// thing, which `K` tells, get the same error. A later call tries again.
pub struct FallibleFlight<K> {
    flight: SingleFlight,
    /// How many attempts have failed, and the last of them.
    failures: Mutex<(u64, Option<(K, Error)>)>,
}

impl<K> Default for FallibleFlight<K> {
    fn default() -> Self {
        Self { flight: SingleFlight::new(), failures: Mutex::new((0, None)) }
    }
}

impl<K: Copy + PartialEq> FallibleFlight<K> {
    pub fn run<T>(
        &self,
        key: K,
        result: impl Fn() -> Option<T>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let earlier = lock(&self.failures).0;
        let new_failure = || match &*lock(&self.failures) {
            (count, Some((failed, error))) if *count != earlier && *failed == key => {
                Some(Err(error.duplicate()))
            }
            _ => None,
        };
        let note = |error: &Error| {
            let mut failures = lock(&self.failures);
            *failures = (failures.0 + 1, Some((key, error.duplicate())));
        };
        self.flight.run(|| result().map(Ok).or_else(new_failure), || work().inspect_err(note))
    }
}

/// Offers a result. Gives the one that is published, and gives ours back if another was first.
pub fn publish<T>(cell: &OnceBox<T>, ours: T) -> (&T, Option<T>) {
    let lost = cell.set(Box::new(ours)).err().map(|lost| *lost);
    (cell.get().expect("a cell that has been set is full"), lost)
}

pub fn thread_id() -> i32 {
    // SAFETY: it takes no argument.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

/// False for a thread of the parent, in a forked child.
fn is_alive(thread: i32) -> bool {
    // SAFETY: signal 0 is not sent.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, 0) == 0 }
}
