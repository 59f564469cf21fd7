//! The stream pool: the POOL rules, once for every Rust plugin.
//!
//! It learns that a released stream has drained by asking, never from a driver's callback: CUDA
//! skips those once the context has faulted, and a waiter would wait for ever.

use std::ptr::NonNull;
use std::sync::{Arc, PoisonError};
#[cfg(not(test))]
use std::sync::{Mutex, MutexGuard};

#[cfg(test)]
use loom::sync::{Mutex, MutexGuard};
use tenon_abi::{PoolStats, status};

use crate::error::contain;
use crate::{Error, Result};

/// Where a pool's streams come from.
pub(crate) trait Source<S> {
    fn create(&self) -> Result<S>;
    /// Never blocks, so the pool may ask with its lock held.
    fn is_idle(&self, stream: &S) -> Result<bool>;
}

/// Points to one of a pool's streams, each of which stays put until the pool is dropped.
pub(crate) struct Handle<S>(pub(crate) NonNull<S>);

// SAFETY: it stands for a `&S`.
unsafe impl<S: Sync> Send for Handle<S> {}

pub(crate) struct Pool<S> {
    limit: u32,
    state: Mutex<State<S>>,
}

struct State<S> {
    /// Owns every stream, leased or not, so that dropping the pool ends them all.
    all: Vec<Arc<S>>,
    idle: Vec<Handle<S>>,
    draining: Vec<Handle<S>>,
    /// `all`, and those being made.
    streams: u32,
    /// The leases that are out, and the calls of `acquire` under way.
    leased: u32,
    /// The calls of `acquire` that wait for a stream to drain.
    waiting: usize,
}

impl<S> Pool<S> {
    pub(crate) fn new(limit: u32) -> Self {
        let (all, idle, draining) = Default::default();
        let state = State { all, idle, draining, streams: 0, leased: 0, waiting: 0 };
        Self { limit, state: Mutex::new(state) }
    }

    #[inline]
    pub(crate) fn acquire(&self, source: &impl Source<S>, may_wait: bool) -> Result<Handle<S>> {
        let mut state = self.lock();
        if state.leased == self.limit {
            let message = format!("all {} of the pool's streams are leased", self.limit);
            return Err(Error::new(status::POOL_EXHAUSTED, message));
        }
        state.leased += 1;
        let reserved = state.waiting;
        match state.take_idle(reserved) {
            Some(stream) => Ok(stream),
            None => self.find_or_make(state, source, may_wait),
        }
    }

    /// Gets a stream for a lease that is already counted, or else gives the lease back.
    #[cold]
    fn find_or_make<'a>(
        &'a self,
        mut state: MutexGuard<'a, State<S>>,
        source: &impl Source<S>,
        may_wait: bool,
    ) -> Result<Handle<S>> {
        // A newcomer leaves an idle stream for each caller that is already waiting.
        let mut reserved = state.waiting;
        let mut pauses = 0;
        let error = loop {
            if let Err(error) = state.reclaim(source) {
                break error;
            }
            if let Some(stream) = state.take_idle(reserved) {
                return Ok(stream);
            }
            if state.streams < self.limit {
                state.streams += 1;
                drop(state);
                let made = contain(|| source.create()).map(Arc::new);
                state = self.lock();
                match made {
                    Ok(stream) => {
                        let handle = Handle(NonNull::from(&*stream));
                        state.all.push(stream);
                        return Ok(handle);
                    }
                    Err(error) => {
                        state.streams -= 1;
                        break error;
                    }
                }
            }
            if !may_wait {
                break Error::new(status::WOULD_BLOCK, "the pool's free streams are all draining");
            }
            state.waiting += 1;
            drop(state);
            pause(pauses);
            pauses = pauses.saturating_add(1);
            state = self.lock();
            state.waiting -= 1;
            reserved = 0;
        };
        state.leased -= 1;
        Err(error)
    }

    /// Ends a lease. A stream whose state cannot be learnt drains, and is asked again later.
    ///
    /// # Safety
    ///
    /// `acquire` on this pool gave the handle, which has not been released since.
    #[inline]
    pub(crate) unsafe fn release(&self, source: &impl Source<S>, stream: Handle<S>) {
        // SAFETY: the stream is this pool's.
        let idle = contain(|| source.is_idle(unsafe { stream.0.as_ref() })).unwrap_or(false);
        let mut state = self.lock();
        state.leased -= 1;
        if idle { state.idle.push(stream) } else { state.draining.push(stream) }
    }

    pub(crate) fn stats(&self) -> PoolStats {
        let state = self.lock();
        PoolStats {
            limit: self.limit,
            streams: state.streams,
            leased: state.leased,
            draining: state.draining.len() as u32,
            idle: state.idle.len() as u32,
            ..PoolStats::default()
        }
    }

    /// Every stream, leased or not.
    pub(crate) fn streams(&self) -> Vec<Arc<S>> {
        self.lock().all.clone()
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, State<S>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S> State<S> {
    #[inline]
    fn take_idle(&mut self, reserved: usize) -> Option<Handle<S>> {
        if self.idle.len() > reserved { self.idle.pop() } else { None }
    }

    fn reclaim(&mut self, source: &impl Source<S>) -> Result<()> {
        for index in (0..self.draining.len()).rev() {
            // SAFETY: the stream is in `self.all`.
            let stream = unsafe { self.draining[index].0.as_ref() };
            if contain(|| source.is_idle(stream))? {
                self.idle.push(self.draining.swap_remove(index));
            }
        }
        Ok(())
    }
}

/// Sleeps from 16 µs, doubling up to about 1 ms.
#[cfg(not(test))]
fn pause(pauses: u32) {
    std::thread::sleep(std::time::Duration::from_micros(16 << pauses.min(6)));
}

#[cfg(test)]
fn pause(_: u32) {
    loom::thread::yield_now();
}

#[cfg(test)]
mod tests;
