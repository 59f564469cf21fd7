//! The stream pool: the POOL rules, once for every Rust plugin.
//!
//! It learns that a released stream has drained by asking, never from a driver's callback: CUDA
//! skips those once the context has faulted, and a waiter would wait for ever.

mod stream;

use std::ptr::NonNull;
use std::sync::PoisonError;
#[cfg(not(test))]
use std::sync::{Mutex, MutexGuard};

#[cfg(test)]
use loom::sync::{Mutex, MutexGuard};
pub(crate) use stream::Pooled;
use tenon_abi::{PoolStats, status};

use crate::error::contain;
use crate::heap::{boxed, make_room};
#[cfg(not(test))]
use crate::wait::pause;
use crate::{Error, Result};

/// The most draining streams that are asked before a new one is made. To ask them all would take
/// quadratic time when thousands wait for one event.
const QUERIES_BEFORE_GROWING: usize = 64;

/// Where a pool's streams come from.
pub(crate) trait Source<S> {
    fn create(&self) -> Result<S>;
    /// Never blocks, so the pool may ask with its lock held.
    fn is_idle(&self, stream: &S) -> Result<bool>;
    /// Readies an idle stream for its next lease.
    fn reset(&self, stream: &S) -> Result<()>;
}

/// Points to one of a pool's streams, each of which stays put until the pool is dropped.
pub(crate) struct Handle<S>(pub(crate) NonNull<Pooled<S>>);

// SAFETY: the pool owns the stream, and any other handle stands for a reference to it.
unsafe impl<S: Send + Sync> Send for Handle<S> {}

pub(crate) struct Pool<S> {
    limit: u32,
    state: Mutex<State<S>>,
}

/// Each list has room for every stream, so that a release allocates nothing.
struct State<S> {
    /// Owns every stream, leased or not, so that dropping the pool ends them all.
    all: Vec<Handle<S>>,
    idle: Vec<Handle<S>>,
    draining: Vec<Handle<S>>,
    /// The draining stream to ask next. They are asked in turn.
    next_asked: usize,
    /// `all`, and those being made.
    streams: u32,
    /// The leases that are out, and the calls of `acquire` under way.
    leased: u32,
    /// The calls of `acquire` that wait for a stream to drain.
    waiting: usize,
}

impl<S> Pool<S> {
    pub(crate) fn new(limit: u32) -> Self {
        let state = State {
            all: Vec::new(),
            idle: Vec::new(),
            draining: Vec::new(),
            next_asked: 0,
            streams: 0,
            leased: 0,
            waiting: 0,
        };
        Self { limit, state: Mutex::new(state) }
    }

    #[inline]
    pub(crate) fn acquire(&self, source: &impl Source<S>, may_wait: bool) -> Result<Handle<S>> {
        let mut state = self.lock();
        if state.leased == self.limit {
            return Err(exhausted(self.limit));
        }
        state.leased += 1;
        let reserved = state.waiting;
        match state.take_idle(reserved) {
            Some(stream) => self.reuse(state, source, stream),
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
            let may_grow = state.streams < self.limit;
            let queries = if may_grow { QUERIES_BEFORE_GROWING } else { usize::MAX };
            if let Err(error) = state.reclaim(source, reserved, queries) {
                break error;
            }
            if let Some(stream) = state.take_idle(reserved) {
                return self.reuse(state, source, stream);
            }
            if may_grow {
                return self.make(state, source);
            }
            if !may_wait {
                break Error::new(status::WOULD_BLOCK, "the pool's free streams are all draining");
            }
            state.waiting += 1;
            drop(state);
            pause(&mut pauses);
            state = self.lock();
            state.waiting -= 1;
            reserved = 0;
        };
        state.leased -= 1;
        Err(error)
    }

    /// Makes a stream for a lease that is already counted, or else gives the lease back.
    fn make(
        &self,
        mut state: MutexGuard<'_, State<S>>,
        source: &impl Source<S>,
    ) -> Result<Handle<S>> {
        state.streams += 1;
        let State { all, idle, draining, streams, .. } = &mut *state;
        let room =
            [all, idle, draining].into_iter().try_for_each(|it| make_room(it, *streams as usize));
        drop(state);
        let made = room.and_then(|()| contain(|| boxed(Pooled::new(source.create()?))));
        let mut state = self.lock();
        match made {
            Ok(stream) => {
                let stream = NonNull::from(Box::leak(stream));
                state.all.push(Handle(stream));
                Ok(Handle(stream))
            }
            Err(error) => {
                state.streams -= 1;
                state.leased -= 1;
                Err(error)
            }
        }
    }

    /// Resets an idle stream for a lease that is already counted, or else gives both back.
    #[inline(always)]
    fn reuse(
        &self,
        state: MutexGuard<'_, State<S>>,
        source: &impl Source<S>,
        stream: Handle<S>,
    ) -> Result<Handle<S>> {
        drop(state);
        // SAFETY: the stream is this pool's.
        match contain(|| source.reset(&unsafe { stream.0.as_ref() }.stream)) {
            Ok(()) => Ok(stream),
            Err(error) => {
                // As draining, so that the idle streams are tried before it is again.
                self.give_back(stream, false);
                Err(error)
            }
        }
    }

    /// Ends a lease. A stream whose state cannot be learnt drains, and is asked again later.
    ///
    /// # Safety
    ///
    /// `acquire` on this pool gave the handle, which has not been released since.
    #[inline]
    pub(crate) unsafe fn release(&self, source: &impl Source<S>, stream: Handle<S>) {
        // SAFETY: the stream is this pool's.
        let pooled = unsafe { stream.0.as_ref() };
        let idle =
            !pooled.end_lease() || contain(|| source.is_idle(&pooled.stream)).unwrap_or(false);
        self.give_back(stream, idle);
    }

    #[inline(always)]
    fn give_back(&self, stream: Handle<S>, idle: bool) {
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
    pub(crate) fn streams(&mut self) -> impl Iterator<Item = &S> {
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the streams last as long as the pool.
        state.all.iter().map(|stream| &unsafe { stream.0.as_ref() }.stream)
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

    /// Asks at most `queries` draining streams, until more than `reserved` are idle.
    fn reclaim(&mut self, source: &impl Source<S>, reserved: usize, queries: usize) -> Result<()> {
        let mut left = queries.min(self.draining.len());
        while left > 0 && self.idle.len() <= reserved {
            let index = self.next_asked % self.draining.len();
            self.next_asked = index + 1;
            // SAFETY: the stream is in `self.all`.
            let pooled = unsafe { self.draining[index].0.as_ref() };
            if contain(|| source.is_idle(&pooled.stream))? {
                self.idle.push(self.draining.swap_remove(index));
                // Another has taken its place, perhaps one that was asked already: begin again.
                self.next_asked = index;
                left = queries.min(self.draining.len());
            } else {
                left -= 1;
            }
        }
        Ok(())
    }
}

impl<S> Drop for State<S> {
    fn drop(&mut self) {
        for stream in self.all.drain(..) {
            // SAFETY: `make` leaked this box, and the pool's other handles end with it.
            drop(unsafe { Box::from_raw(stream.0.as_ptr()) });
        }
    }
}

#[cold]
fn exhausted(limit: u32) -> Error {
    Error::new(status::POOL_EXHAUSTED, format_args!("all {limit} of the pool's streams are leased"))
}

#[cfg(test)]
fn pause(_: &mut u32) {
    loom::thread::yield_now();
}

#[cfg(test)]
mod tests;
