//! The spare streams behind blocking calls, which must work when the pool is exhausted.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::Result;
use crate::error::contain;

/// Blocking calls beyond this many wait their turn.
pub(crate) const LIMIT: u32 = 8;

pub(crate) struct Spares<S> {
    state: Mutex<State<S>>,
    returned: Condvar,
}

struct State<S> {
    /// Not a `Vec`, so that giving a stream back allocates nothing.
    idle: [Option<S>; LIMIT as usize],
    /// Those that are idle, in use or being made.
    streams: u32,
    waiting: u32,
}

impl<S> Spares<S> {
    pub(crate) fn new() -> Self {
        let state = State { idle: [const { None }; LIMIT as usize], streams: 0, waiting: 0 };
        Self { state: Mutex::new(state), returned: Condvar::new() }
    }

    /// Lends `work` a stream of its own, which it leaves idle.
    pub(crate) fn with(
        &self,
        create: impl FnOnce() -> Result<S>,
        work: impl FnOnce(&S) -> Result<()>,
    ) -> Result<()> {
        let stream = self.take().map_or_else(|| contain(create), Ok);
        let (stream, result) = match stream {
            Ok(stream) => {
                let result = contain(|| work(&stream));
                (Some(stream), result)
            }
            Err(error) => (None, Err(error)),
        };
        let mut state = self.lock();
        match stream {
            Some(stream) => {
                // There is a place for each stream, so one is free.
                if let Some(place) = state.idle.iter_mut().find(|place| place.is_none()) {
                    *place = Some(stream);
                }
            }
            None => state.streams -= 1,
        }
        // A notification is a system call even when nobody waits.
        if state.waiting > 0 {
            self.returned.notify_one();
        }
        result
    }

    pub(crate) fn count(&self) -> u32 {
        self.lock().streams
    }

    /// An idle stream, or `None` with the right to make one.
    fn take(&self) -> Option<S> {
        let mut state = self.lock();
        loop {
            if let Some(stream) = state.idle.iter_mut().find_map(Option::take) {
                return Some(stream);
            }
            if state.streams < LIMIT {
                state.streams += 1;
                return None;
            }
            state.waiting += 1;
            state = self.returned.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<S>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use super::*;
    use crate::{Error, status};

    #[test]
    fn callers_past_the_limit_wait_for_a_stream() {
        let (spares, made) = (Spares::new(), AtomicU32::new(0));
        let all_in_use = Barrier::new(LIMIT as usize);
        let work = |_: &u32| {
            all_in_use.wait();
            Ok(())
        };
        std::thread::scope(|scope| {
            for _ in 0..3 * LIMIT {
                scope.spawn(|| spares.with(|| Ok(made.fetch_add(1, Relaxed)), work).unwrap());
            }
        });
        assert_eq!((made.into_inner(), spares.count()), (LIMIT, LIMIT));
    }

    #[test]
    fn a_failure_loses_no_stream() {
        let spares = Spares::new();
        spares.with(|| Err(Error::new(status::FAILED, "no stream")), |_| Ok(())).unwrap_err();
        assert_eq!(spares.count(), 0);
        spares.with(|| Ok(7), |_| panic!("no work")).unwrap_err();
        let mut lent = 0;
        let work = |&stream: &u32| {
            lent = stream;
            Ok(())
        };
        spares.with(|| Ok(8), work).unwrap();
        assert_eq!((lent, spares.count()), (7, 1));
    }
}
