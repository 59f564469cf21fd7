//! Keeps queries away from the locks that HIP holds while it waits.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

/// Stands for one of HIP's locks. Calls that may wait with it held can overlap each other, and so can
/// queries, but a query never overlaps such a call.
#[derive(Debug, Default)]
pub struct QueryGuard {
    blocking: AtomicU32,
    querying: AtomicU32,
}

impl QueryGuard {
    pub const fn new() -> Self {
        Self { blocking: AtomicU32::new(0), querying: AtomicU32::new(0) }
    }

    /// Makes a call that may wait with the lock held, once the queries under way have returned.
    #[inline]
    pub fn blocking<T>(&self, call: impl FnOnce() -> T) -> T {
        let _count = Count::new(&self.blocking);
        while self.querying.load(SeqCst) > 0 {
            thread::yield_now();
        }
        call()
    }

    /// Makes a query, unless it might block.
    #[inline]
    pub fn try_query<T>(&self, query: impl FnOnce() -> T) -> Option<T> {
        // Looking first keeps threads that poll from starving a call that waits for them to leave.
        let _count = (!self.is_blocked()).then(|| Count::new(&self.querying))?;
        (!self.is_blocked()).then(query)
    }

    /// Whether a call that may wait is under way.
    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.blocking.load(SeqCst) > 0
    }
}

/// One of the calls that a counter counts.
pub struct Count<'a>(&'a AtomicU32);

impl<'a> Count<'a> {
    #[inline]
    pub fn new(counter: &'a AtomicU32) -> Self {
        counter.fetch_add(1, SeqCst);
        Self(counter)
    }
}

impl Drop for Count<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
