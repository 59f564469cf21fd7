//! What a forked child may use.
//!
//! A thread counts itself as busy while it may hold one of our locks or be changing a table. If any
//! was busy at the fork, the child is *torn*: it touches none of that, and so has no usable device.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tenon_openmp_mapping::{Counted, ThreadCount};

static BUSY: ThreadCount = ThreadCount::zero();
static TORN: AtomicBool = AtomicBool::new(false);

pub const TORN_REASON: &str = "this process was forked while another thread was offloading";

/// Counts the calling thread as busy, until the result is dropped.
#[inline]
#[must_use]
pub fn busy() -> Counted<'static> {
    BUSY.enter()
}

#[inline]
pub fn is_torn() -> bool {
    TORN.load(Relaxed)
}

/// Installs the handler, the first time.
pub fn watch() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        TORN.fetch_or(!BUSY.is_zero(), Relaxed);
    }
    if !WATCHING.swap(true, Relaxed) {
        // SAFETY: the handler takes no argument, and this library is never unmapped.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}
