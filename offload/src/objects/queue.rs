//! Queues and events.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex};

use tenon_capi_client::{self as tenon, Stream};

use super::Device;
use super::streams::Lease;
use crate::api::Handle;
use crate::error::Result;
use crate::handle::{Contents, Owned, Table, lock};

/// All of a queue's unfinished work is on one stream, which it gets when it is first given work.
pub struct Queue {
    device: AtomicUsize,
    /// The stream of a dedicated lease, or null. With it, work and syncs skip `state`.
    dedicated: AtomicPtr<tenon_abi::Stream>,
    state: Mutex<State>,
}

struct State {
    lease: Option<Arc<Lease>>,
    /// The calls that are submitting work now.
    submitting: u32,
    /// The lease's number for the queue's latest work.
    latest: u64,
}

impl Contents for Queue {
    const EMPTY: Self = Self {
        device: AtomicUsize::new(0),
        dedicated: AtomicPtr::new(null_mut()),
        state: Mutex::new(State { lease: None, submitting: 0, latest: 0 }),
    };
}

impl Queue {
    pub fn open(&self, device: Handle) {
        self.device.store(device.0, Relaxed);
    }

    /// Gives the lease up. Its work goes on.
    pub fn close(&self) -> Option<Arc<Lease>> {
        let mut state = lock(&self.state);
        self.dedicated.store(null_mut(), Relaxed);
        state.lease.take()
    }

    #[inline]
    pub fn device(&self) -> Handle {
        Handle(self.device.load(Relaxed))
    }

    #[inline]
    pub fn dedicated_stream(&self) -> Option<Stream> {
        Some(Stream(self.dedicated.load(Acquire))).filter(|it| *it != Stream::BLOCKING)
    }

    /// The lease that has the queue's unfinished work, if there may be any. A shared lease is given
    /// up here once that work is known to have finished.
    pub fn lease(&self) -> Option<Arc<Lease>> {
        let mut state = lock(&self.state);
        let (is_quiet, latest) = (state.submitting == 0, state.latest);
        let finished =
            state.lease.take_if(|it| is_quiet && !it.is_dedicated && it.has_finished(latest));
        let lease = state.lease.clone();
        // In this order, so that the runtime is not called under the lock.
        drop(state);
        drop(finished);
        lease
    }

    /// Has `work` queue something. It gets `Stream::BLOCKING` if no stream is to be had.
    pub fn submit(
        &self,
        devices: &Table<Owned<Device>>,
        work: impl FnOnce(Stream) -> tenon::Result<()>,
    ) -> Result<()> {
        if let Some(stream) = self.dedicated_stream() {
            return Ok(work(stream)?);
        }
        let lease = self.begin(devices)?;
        let result = work(lease.as_ref().map_or(Stream::BLOCKING, |lease| lease.stream));
        let mut state = lock(&self.state);
        state.submitting -= 1;
        state.latest = lease.as_ref().map_or(state.latest, |lease| lease.count_work());
        drop(state);
        Ok(result?)
    }

    fn begin(&self, devices: &Table<Owned<Device>>) -> Result<Option<Arc<Lease>>> {
        // Asked now, since once this work is on it the stream may not be idle again for long. The
        // queues that share it can then move to other streams.
        self.lease().map(|lease| lease.is_idle()).transpose()?;
        // Found before the lock is taken, and dropped after it if another thread was first.
        let mut found = self.lease();
        if found.is_none() {
            found = devices.object(self.device())?.streams.lease()?;
        }
        let mut state = lock(&self.state);
        if let Some(lease) = found.take_if(|_| state.lease.is_none()) {
            if lease.is_dedicated {
                self.dedicated.store(lease.stream.0, Release);
            }
            state.lease = Some(lease);
        }
        state.submitting += 1;
        Ok(state.lease.clone())
    }

    #[inline]
    pub fn sync(&self) -> Result<()> {
        match self.dedicated_stream() {
            Some(stream) => Ok(stream.sync()?),
            None => self.sync_and_release(),
        }
    }

    #[inline(never)]
    fn sync_and_release(&self) -> Result<()> {
        self.lease().map(|lease| lease.sync()).transpose()?;
        drop(self.lease());
        Ok(())
    }
}

pub struct Event {
    /// It may have been destroyed since.
    pub queue: Handle,
    pub device: Handle,
    /// Absent if the queue had no unfinished work.
    pub record: Option<tenon::Event>,
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Some(record) = self.record {
            // SAFETY: this was the last reference to it.
            let _ = unsafe { record.destroy() };
        }
    }
}
