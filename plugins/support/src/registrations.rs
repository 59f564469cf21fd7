//! The host memory that one instance has registered with its driver.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError, RwLock, RwLockReadGuard};

use tenon_sdk::{Error, Result, status};

/// A driver registers a range once for all devices, so this counts the devices that asked for it.
///
/// `T` is what a registration needs to stay valid.
#[derive(Debug)]
pub struct Registrations<T> {
    /// By start. It is locked across the driver's calls, which may wait, so copies do not read it.
    users: Mutex<BTreeMap<usize, (usize, T)>>,
    /// The end of each range, by its start.
    ends: RwLock<BTreeMap<usize, usize>>,
    /// Spares the copies of most programs a lock.
    was_used: AtomicBool,
}

impl<T> Default for Registrations<T> {
    fn default() -> Self {
        Self { users: Mutex::default(), ends: RwLock::default(), was_used: AtomicBool::new(false) }
    }
}

impl<T> Registrations<T> {
    /// Counts a user of a range, and calls `register` for the first.
    pub fn add(&self, range: Range<usize>, register: impl FnOnce() -> Result<T>) -> Result<()> {
        let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        let last = self.ends().range(..range.end).next_back().map(|(&start, &end)| start..end);
        match last.filter(|held| held.end > range.start) {
            Some(held) if held == range => _ = users.entry(held.start).and_modify(|it| it.0 += 1),
            Some(held) => {
                let message = format!(
                    "the range overlaps another device's registration at {:#x}",
                    held.start
                );
                return Err(Error::new(status::INVALID_ARGUMENT, message));
            }
            None => {
                users.insert(range.start, (1, register()?));
                self.ends
                    .write()
                    .unwrap_or_else(PoisonError::into_inner)
                    .insert(range.start, range.end);
                self.was_used.store(true, Ordering::Release);
            }
        }
        Ok(())
    }

    /// Forgets a user of the range at `start`, and calls `unregister` after the last.
    pub fn remove(&self, start: usize, unregister: impl FnOnce(T) -> Result<()>) -> Result<()> {
        let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        match users.remove(&start) {
            Some((1, held)) => {
                let result = unregister(held);
                self.ends.write().unwrap_or_else(PoisonError::into_inner).remove(&start);
                result
            }
            Some((count, held)) => {
                users.insert(start, (count - 1, held));
                Ok(())
            }
            None => Err(Error::new(
                status::INVALID_ARGUMENT,
                format_args!("{start:#x} is not registered"),
            )),
        }
    }

    /// Splits host memory where a registration starts or ends, into offsets and lengths. Both drivers
    /// refuse a copy that is partly registered.
    #[inline]
    pub fn split(&self, start: usize, length: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut offset = 0;
        iter::from_fn(move || {
            let rest = Some(length - offset).filter(|&rest| rest > 0)?;
            let piece = (offset, self.distance_to_boundary(start + offset).min(rest));
            offset += piece.1;
            Some(piece)
        })
    }

    /// Whether [`split`](Self::split) gives more than one piece.
    #[inline]
    pub fn splits(&self, start: usize, length: usize) -> bool {
        self.distance_to_boundary(start) < length
    }

    #[inline]
    fn distance_to_boundary(&self, address: usize) -> usize {
        if self.was_used.load(Ordering::Acquire) { self.search(address) } else { usize::MAX }
    }

    #[inline(never)]
    fn search(&self, address: usize) -> usize {
        let ends = self.ends();
        let own_end =
            ends.range(..=address).next_back().map(|it| it.1).filter(|&&end| end > address);
        let next_start = || ends.range(address..).next().map(|it| it.0);
        own_end.or_else(next_start).map_or(usize::MAX, |boundary| boundary - address)
    }

    fn ends(&self) -> RwLockReadGuard<'_, BTreeMap<usize, usize>> {
        self.ends.read().unwrap_or_else(PoisonError::into_inner)
    }
}
