//! The time at which a queue reaches a timed event's record.

use std::sync::OnceLock;
use std::time::Instant;

use triomphe::Arc;

/// Set once its queue has reached it.
pub(crate) type Time = Arc<OnceLock<Instant>>;

/// A queue's reference to a [`Time`]. It has no destructor, so that no other task pays for one.
#[derive(Clone, Copy)]
pub(crate) struct Stamp(*const OnceLock<Instant>);

impl Stamp {
    pub(crate) fn new(time: &Time) -> Self {
        Self(Arc::into_raw(Arc::clone(time)))
    }

    /// Sets the time, and gives up the reference.
    ///
    /// # Safety
    ///
    /// It is called once, on this stamp and its copies.
    #[cold]
    pub(crate) unsafe fn run(self) {
        // SAFETY: `new` made this reference, and the caller vouches that it is taken back once.
        unsafe { Arc::from_raw(self.0) }.get_or_init(Instant::now);
    }
}

/// Negative if `end` is the earlier.
pub(crate) fn nanoseconds(start: Instant, end: Instant) -> i64 {
    let forwards = |from: Instant, to: Instant| to.duration_since(from).as_nanos() as i64;
    forwards(start, end) - forwards(end, start)
}
