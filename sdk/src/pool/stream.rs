//! A stream of the pool, which knows when it is idle without asking the driver.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::Result;
use crate::error::contain;

/// What a `tenon_stream *` points to. A lease that ends with a sync costs no query.
pub(crate) struct Pooled<S> {
    pub(crate) stream: S,
    /// Work has been queued since the last sync began, or that sync failed.
    unsynced: AtomicBool,
    /// During this lease, code that may queue work unseen was given the stream.
    exposed: AtomicBool,
}

impl<S> Pooled<S> {
    pub(super) fn new(stream: S) -> Self {
        Self { stream, unsynced: AtomicBool::new(false), exposed: AtomicBool::new(false) }
    }

    #[inline]
    pub(crate) fn queue(&self, work: impl FnOnce(&S) -> Result<()>) -> Result<()> {
        let result = contain(|| work(&self.stream));
        // Set afterwards, so that a sync on another thread cannot clear it too early.
        self.unsynced.store(true, Release);
        result
    }

    #[inline]
    pub(crate) fn sync(&self, wait: impl FnOnce(&S) -> Result<()>) -> Result<()> {
        self.unsynced.swap(false, AcqRel);
        contain(|| wait(&self.stream)).inspect_err(|_| self.unsynced.store(true, Release))
    }

    /// The stream, for a plugin's own extension or for its native handle.
    pub(crate) fn expose(&self) -> &S {
        self.exposed.store(true, Relaxed);
        &self.stream
    }

    /// Forgets the lease that is ending, and says whether only the driver can tell if it is idle.
    #[inline]
    pub(super) fn end_lease(&self) -> bool {
        let may_be_busy = self.unsynced.load(Acquire) || self.exposed.load(Relaxed);
        self.unsynced.store(false, Relaxed);
        self.exposed.store(false, Relaxed);
        may_be_busy
    }
}
