//! A HIP stream, and what the plugin knows of the work on it.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use tenon_plugin_support::Handle;

use crate::driver::api::hipStream_t;
use crate::progress::Progress;
use crate::query_guard::{Count, QueryGuard};

/// Shared by a stream, the records on it, and its device. The stream owns the handle.
#[derive(Debug)]
pub struct Queue {
    pub handle: Handle,
    pub progress: Progress,
    /// HIP holds a stream's lock while it queues work, which may mean waiting, and from ROCm 7 also
    /// while it waits for the stream.
    pub guard: QueryGuard,
    /// The number of the latest call that copies to or from the host.
    last_host_copy: AtomicU64,
    /// How many such calls are under way.
    host_copies: AtomicU32,
    /// How many records and waits have been queued since any other work. It need not be exact.
    pub marker_run: AtomicU32,
}

impl Queue {
    pub fn new(handle: hipStream_t) -> Self {
        let (progress, guard, last_host_copy, host_copies, marker_run) = Default::default();
        Self { handle: Handle(handle), progress, guard, last_host_copy, host_copies, marker_run }
    }

    /// Makes a call that may queue work, and gives its number too.
    #[inline]
    pub fn submit<T>(&self, call: impl FnOnce(hipStream_t) -> T) -> (T, u64) {
        let submitted = self.submit_marker(call);
        self.marker_run.store(0, Relaxed);
        submitted
    }

    /// As [`submit`](Self::submit), for a record or a wait.
    #[inline]
    pub fn submit_marker<T>(&self, call: impl FnOnce(hipStream_t) -> T) -> (T, u64) {
        self.marker_run.fetch_add(1, Relaxed);
        self.guard.blocking(|| (call(self.handle.0), self.progress.count()))
    }

    /// Makes a call that may queue a copy to or from the host.
    pub fn submit_host_copy<T>(&self, call: impl FnOnce(hipStream_t) -> T) -> T {
        let _count = Count::new(&self.host_copies);
        let (returned, number) = self.submit(call);
        self.last_host_copy.fetch_max(number, SeqCst);
        returned
    }

    /// Whether it may have work that nobody has seen finish.
    pub fn may_be_busy(&self) -> bool {
        self.guard.is_blocked() || !self.progress.has_finished(self.progress.latest())
    }

    /// Whether a copy to or from the host is among that work.
    pub fn may_be_copying(&self) -> bool {
        self.host_copies.load(SeqCst) > 0
            || !self.progress.has_finished(self.last_host_copy.load(SeqCst))
    }
}
