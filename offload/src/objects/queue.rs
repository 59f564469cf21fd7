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
    /// The calls that have begun to submit work, and those that have ended. From them a sync tells
    /// whether any work has come after what it waited for.
    begun: u64,
    ended: u64,
}

impl Contents for Queue {
    const EMPTY: Self = Self {
        device: AtomicUsize::new(0),
        dedicated: AtomicPtr::new(null_mut()),
        state: Mutex::new(State { lease: None, begun: 0, ended: 0 }),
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

    /// The lease that has the queue's unfinished work, if there may be any.
    pub fn lease(&self) -> Option<Arc<Lease>> {
        lock(&self.state).lease.clone()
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
        lock(&self.state).ended += 1;
        Ok(result?)
    }

    fn begin(&self, devices: &Table<Owned<Device>>) -> Result<Option<Arc<Lease>>> {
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
        state.begun += 1;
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
        let state = lock(&self.state);
        let (Some(lease), waited_for) = (state.lease.clone(), state.ended) else { return Ok(()) };
        drop(state);
        lease.stream.sync()?;
        let mut state = lock(&self.state);
        if state.begun == waited_for && !lease.is_dedicated {
            // `lease` outlives the lock, so the runtime is not called under it.
            state.lease = None;
        }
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
