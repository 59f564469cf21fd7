//! What the plugin knows of a stream's work without asking HIP.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use tenon_sdk::Result;

/// Counts the calls that have queued work on a stream, and how many of them are known to be done.
#[derive(Debug, Default)]
pub struct Progress {
    queued: AtomicU64,
    finished: AtomicU64,
    /// Whether the application has the vendor's handle, and so may queue work that is not counted.
    lent: AtomicBool,
}

impl Progress {
    /// Counts a call that has just returned, and gives its number, from 1.
    #[inline]
    pub fn count(&self) -> u64 {
        self.queued.fetch_add(1, AcqRel) + 1
    }

    /// The number of the latest call.
    #[inline]
    pub fn latest(&self) -> u64 {
        self.queued.load(Acquire)
    }

    /// Notes that the work of the calls up to this number has finished.
    #[inline]
    pub fn finish(&self, number: u64) {
        // A race may store the lower of two numbers. The driver is then asked once more.
        if !self.has_finished(number) {
            self.finished.store(number, Release);
        }
    }

    /// Whether the work of the calls up to this number is known to have finished.
    #[inline]
    pub fn has_finished(&self, number: u64) -> bool {
        self.finished.load(Acquire) >= number
    }

    /// Whether the stream is known to be idle.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.has_finished(self.latest()) && !self.is_lent()
    }

    /// Asks the driver whether the stream is idle, and remembers if it is.
    #[inline]
    pub fn learn(&self, ask: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let latest = self.latest();
        let idle = ask()?;
        if idle {
            self.finish(latest);
        }
        Ok(idle)
    }

    /// Whether the application has the vendor's handle.
    #[inline]
    fn is_lent(&self) -> bool {
        self.lent.load(Acquire)
    }

    /// Notes that the application has been given the vendor's handle, or has lost it.
    pub fn set_lent(&self, lent: bool) {
        self.lent.store(lent, Release);
    }
}
