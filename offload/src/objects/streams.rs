//! Shares a device's stream pool among any number of queues.
//!
//! | Part of the pool's limit | Goes to |
//! |---|---|
//! | A half | A stream each for the first queues that are given work, until they are destroyed |
//! | A quarter | The other queues, while they have unfinished work. They share if need be |
//! | The rest | The process's other users of the runtime |

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};

use tenon_abi::{ACQUIRE_NO_WAIT, status};
use tenon_capi_client::{self as tenon, Stream};

use crate::handle::lock;

#[derive(Default)]
pub struct Streams {
    device: Option<tenon::Device>,
    /// How many leases are dedicated to one queue.
    dedicated: AtomicU32,
    shared: Mutex<Vec<Weak<Lease>>>,
    /// Counts the times that every shared stream was busy, so that they are then used in turn.
    turn: AtomicUsize,
    /// The end of each stream's work that had not finished when its lease ended.
    released: Mutex<Vec<tenon::Event>>,
}

pub struct Lease {
    pub stream: Stream,
    pub is_dedicated: bool,
    streams: Arc<Streams>,
    /// On a shared lease: how many pieces of work have been queued, and how many are known to have
    /// finished. From these a queue tells that its own work is done while another's is not.
    queued: AtomicU64,
    finished: AtomicU64,
}

impl Lease {
    /// Counts work that has just been queued, and gives its number.
    pub fn count_work(&self) -> u64 {
        self.queued.fetch_add(1, Release) + 1
    }

    pub fn has_finished(&self, work: u64) -> bool {
        work <= self.finished.load(Acquire)
    }

    pub fn is_idle(&self) -> tenon::Result<bool> {
        self.ask(Stream::is_done)
    }

    pub fn sync(&self) -> tenon::Result<()> {
        self.ask(|stream| stream.sync().map(|()| true)).map(drop)
    }

    fn ask(&self, is_idle: impl FnOnce(Stream) -> tenon::Result<bool>) -> tenon::Result<bool> {
        let queued = self.queued.load(Acquire);
        let is_idle = is_idle(self.stream)?;
        if is_idle {
            self.finished.fetch_max(queued, Release);
        }
        Ok(is_idle)
    }
}

impl Streams {
    pub fn new(device: Option<tenon::Device>) -> Arc<Self> {
        Arc::new(Self { device, ..Self::default() })
    }

    /// A stream for a queue that has none. It never waits, and gives none if others hold the whole
    /// pool.
    pub fn lease(self: &Arc<Self>) -> tenon::Result<Option<Arc<Lease>>> {
        let Some(device) = self.device else { return Ok(None) };
        let limit = device.pool_stats()?.limit;
        let shared: Vec<_> = lock(&self.shared).iter().filter_map(Weak::upgrade).collect();
        // Threads that race may pass a share slightly. The pool's own limit still holds.
        let is_dedicated = self.dedicated.load(Relaxed) < limit / 2;
        if is_dedicated || shared.len() < limit.div_ceil(4) as usize {
            match device.acquire(ACQUIRE_NO_WAIT) {
                Ok(stream) => return Ok(Some(self.record(stream, is_dedicated))),
                Err(it) if [status::POOL_EXHAUSTED, status::WOULD_BLOCK].contains(&it.status) => {}
                Err(error) => return Err(error),
            }
        }
        let first = self.turn.fetch_add(1, Relaxed) % shared.len().max(1);
        let mut in_turn = shared[first..].iter().chain(&shared[..first]);
        let idle = in_turn.find(|lease| lease.is_idle().unwrap_or(false));
        Ok(idle.or(shared.get(first)).cloned())
    }

    fn record(self: &Arc<Self>, stream: Stream, is_dedicated: bool) -> Arc<Lease> {
        let (streams, queued, finished) = (self.clone(), 0.into(), 0.into());
        let lease = Arc::new(Lease { stream, is_dedicated, streams, queued, finished });
        if is_dedicated {
            self.dedicated.fetch_add(1, Relaxed);
        } else {
            let mut shared = lock(&self.shared);
            shared.retain(|lease| lease.strong_count() != 0);
            shared.push(Arc::downgrade(&lease));
        }
        lease
    }

    /// Marks the end of a stream's work, so that shutdown can wait for it.
    fn remember(&self, stream: Stream) -> tenon::Result<()> {
        let Some(device) = self.device else { return Ok(()) };
        let mut released = std::mem::take(&mut *lock(&self.released));
        // Finished events are used again, so there are no more than the pool has streams.
        let finished = released.iter().find(|event| event.is_done().unwrap_or(false)).copied();
        let event =
            finished.map_or_else(|| device.create_event().inspect(|&it| released.push(it)), Ok);
        let recorded = event.and_then(|event| event.record(stream));
        lock(&self.released).append(&mut released);
        recorded
    }

    /// Waits for the work of every lease that has ended.
    pub fn wait_for_released(&self) -> tenon::Result<()> {
        let released = std::mem::take(&mut *lock(&self.released));
        // SAFETY: only this list had the handle.
        let finish = |event: tenon::Event| event.sync().and(unsafe { event.destroy() });
        released.into_iter().map(finish).fold(Ok(()), Result::and)
    }
}

impl Drop for Lease {
    /// A destroyed queue has no way to report that its work failed. The device's next call does.
    fn drop(&mut self) {
        let (stream, streams) = (self.stream, &self.streams);
        let is_synced = !self.is_dedicated && self.has_finished(self.queued.load(Acquire));
        if !is_synced && !stream.is_done().unwrap_or(false) && streams.remember(stream).is_err() {
            let _ = stream.sync();
        }
        // SAFETY: this was the last reference to the lease.
        let _ = unsafe { stream.release() };
        if self.is_dedicated {
            streams.dedicated.fetch_sub(1, Relaxed);
        }
    }
}
