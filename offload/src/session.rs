//! All that exists between the first `olInit` and the last `olShutDown`.

use std::cell::Cell;
use std::process;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32};

use tenon_abi::status;

use crate::api::*;
use crate::error::{Error, Result, error};
use crate::handle::{Kind, Owned, Table, lock};
use crate::objects::{Allocations, Device, Event, Platform, Program, Queue, Symbol};

/// A session is never freed, so that a call which races with the last shutdown reads valid memory.
/// The next `olInit` uses it again if it has been emptied, and otherwise makes another.
pub struct Session {
    /// The count of `olInit`, or `EMPTY`, `CLOSING` or `REPLACED`.
    users: AtomicI32,
    /// The process that began it.
    process: AtomicU32,
    /// The platforms in the order of the walk, once there has been one.
    pub walk: Mutex<Vec<Handle>>,
    pub platforms: Table<Owned<Platform>>,
    pub devices: Table<Owned<Device>>,
    pub queues: Table<Queue>,
    pub events: Table<Owned<Event>>,
    pub programs: Table<Owned<Program>>,
    pub symbols: Table<Symbol>,
    pub allocations: Allocations,
}

const EMPTY: i32 = 0;
const CLOSING: i32 = -1;
/// An `olInit` found it closing, so another takes its place and it is never used again.
const REPLACED: i32 = -2;

static FIRST: Session = Session::new(0);
static CURRENT: AtomicPtr<Session> = AtomicPtr::new((&raw const FIRST).cast_mut());

/// How many threads are in a host function. While none is, no call reads its thread-local.
static HOST_FUNCTIONS: AtomicU32 = AtomicU32::new(0);
thread_local!(static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) });

/// Runs a program's host function, during which this thread's calls are refused.
pub fn run_host_function(function: impl FnOnce()) {
    HOST_FUNCTIONS.fetch_add(1, Relaxed);
    IN_HOST_FUNCTION.set(true);
    function();
    IN_HOST_FUNCTION.set(false);
    HOST_FUNCTIONS.fetch_sub(1, Relaxed);
}

#[inline]
pub fn refuse_host_function() -> Result<()> {
    #[cold]
    #[inline(never)]
    fn check() -> Result<()> {
        match IN_HOST_FUNCTION.get() {
            true => Err(error!(OL_ERRC_UNSUPPORTED, "a host function must not call liboffload")),
            false => Ok(()),
        }
    }
    if HOST_FUNCTIONS.load(Relaxed) == 0 { Ok(()) } else { check() }
}

#[cold]
fn uninitialized() -> Error {
    error!(OL_ERRC_UNINITIALIZED, "olInit has not been called, or olShutDown has balanced it")
}

impl Session {
    /// `generation` keeps its handles apart from those of other sessions.
    const fn new(generation: u32) -> Self {
        Self {
            users: AtomicI32::new(EMPTY),
            process: AtomicU32::new(0),
            walk: Mutex::new(Vec::new()),
            platforms: Table::new(Kind::Platform, generation),
            devices: Table::new(Kind::Device, generation),
            queues: Table::new(Kind::Queue, generation),
            events: Table::new(Kind::Event, generation),
            programs: Table::new(Kind::Program, generation),
            symbols: Table::new(Kind::Symbol, generation),
            allocations: Allocations::new(),
        }
    }

    #[inline]
    fn latest() -> &'static Self {
        // SAFETY: it points to a session, and none is ever freed.
        unsafe { &*CURRENT.load(Acquire) }
    }

    /// The session in which a call runs.
    #[inline]
    pub fn current() -> Result<&'static Self> {
        refuse_host_function()?;
        let session = Self::latest();
        if session.users.load(Acquire) > 0 { Ok(session) } else { Err(uninitialized()) }
    }

    /// The same, if it can be told without reading a thread-local.
    #[inline(always)]
    pub fn current_if_plain() -> Option<&'static Self> {
        let session = Self::latest();
        (HOST_FUNCTIONS.load(Relaxed) == 0 && session.users.load(Acquire) > 0).then_some(session)
    }

    /// Counts one more user.
    pub fn join() {
        static REPLACEMENTS: AtomicU32 = AtomicU32::new(0);
        loop {
            let session = Self::latest();
            let next =
                |users: i32| Some(if users < 0 { REPLACED } else { users.saturating_add(1) });
            if let Ok(before @ EMPTY..) = session.users.fetch_update(AcqRel, Acquire, next) {
                if before == EMPTY {
                    session.process.store(process::id(), Relaxed);
                }
                return;
            }
            let generation = (REPLACEMENTS.fetch_add(1, Relaxed) + 1).reverse_bits();
            let (old, new) = (&raw const *session, Box::into_raw(Box::new(Self::new(generation))));
            if CURRENT.compare_exchange(old.cast_mut(), new, AcqRel, Acquire).is_err() {
                // SAFETY: no other thread has seen it.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }

    /// Counts one user fewer. The outer error says that there was none; the inner one is the last
    /// user's failure to release something.
    pub fn leave() -> Result<Result<()>> {
        let session = Self::latest();
        let one_fewer = |users| (users > 0).then_some(if users == 1 { CLOSING } else { users - 1 });
        let before = session.users.fetch_update(AcqRel, Acquire, one_fewer);
        let was_last = before.map_err(|_| uninitialized())? == 1;
        // A forked child leaves the session as it is: threads that it lacks may hold its locks.
        if !was_last || session.process.load(Relaxed) != process::id() {
            return Ok(Ok(()));
        }
        let released = session.release_all();
        let _ = session.users.compare_exchange(CLOSING, EMPTY, Release, Relaxed);
        Ok(released)
    }

    /// The runtime may have other users, so its own shutdown cannot be left to do this.
    fn release_all(&self) -> Result<()> {
        drop(self.queues.drain(Queue::close));
        drop(self.events.take_all());
        drop(self.symbols.drain(Symbol::close));
        drop(self.platforms.take_all());
        lock(&self.walk).clear();

        let (programs, allocations) = (self.programs.take_all(), self.allocations.take_all());
        let devices = self.devices.take_all();
        let mut results: Vec<_> = devices.iter().map(|it| it.streams.wait_for_released()).collect();
        // After any other failure work may still be running, and it may use any device's memory.
        let stopped = [status::DEVICE_LOST, status::UNINITIALIZED];
        let mut failures = results.iter().filter_map(|result| result.as_ref().err());
        if failures.all(|failure| stopped.contains(&failure.status)) {
            // SAFETY: all queues have finished, and the program has given these objects up.
            unsafe {
                results.extend(programs.iter().map(|program| program.unload()));
                results.extend(devices.iter().map(|it| it.registrations.remove_all()));
                results.extend(allocations.iter().map(|allocation| allocation.free()));
            }
        }
        // It is no failure if an object is gone already: during exit, or through Tenon's own API.
        let gone = [status::UNINITIALIZED, status::INVALID_HANDLE];
        let mut failures = results.into_iter().filter_map(|result| result.err());
        failures.find(|it| !gone.contains(&it.status)).map_or(Ok(()), |it| Err(it.into()))
    }
}
