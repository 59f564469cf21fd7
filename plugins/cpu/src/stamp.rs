//! The time at which a queue reaches a timed event's record.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// Set once its queue has reached it.
pub(crate) type Time = Arc<OnceLock<Instant>>;

/// A queue's share of a [`Time`]. It has no destructor, so that no other task pays for one.
pub(crate) struct Stamp(*const OnceLock<Instant>);

impl Stamp {
    pub(crate) fn new(time: &Time) -> Self {
        Self(Arc::into_raw(Arc::clone(time)))
    }

    /// # Safety
    ///
    /// It is called once.
    #[cold]
    pub(crate) unsafe fn run(&self) {
        // SAFETY: `new` gave up this share, and the caller vouches that it is taken back once.
        unsafe { Arc::from_raw(self.0) }.get_or_init(Instant::now);
    }
}

/// Negative if `end` is the earlier.
pub(crate) fn nanoseconds(start: Instant, end: Instant) -> i64 {
    let forwards = |from: Instant, to: Instant| to.duration_since(from).as_nanos() as i64;
    forwards(start, end) - forwards(end, start)
}
