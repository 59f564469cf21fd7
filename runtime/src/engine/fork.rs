//! Keeping the runtime whole across `fork`.
//!
//! Every process-wide lock is held over the fork, so that the child inherits none from a thread
//! that did not come along. None is held over foreign code, so taking them cannot deadlock.

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, Ordering};

use super::exit::{self, Veteran};
use super::lifecycle::State;
use super::platform::{self, Platform};
use super::sync::{Arc, lock};
use super::thread::{self, Threads};
use super::{handles, registry, session, tools, trace};

struct Locks {
    threads: MutexGuard<'static, Threads>,
    platforms: MutexGuard<'static, Vec<Arc<Platform>>>,
    veterans: MutexGuard<'static, Vec<&'static Veteran>>,
    _others: Box<dyn Any>,
}

thread_local! {
    /// `ManuallyDrop`, so that this has no destructor to register.
    static HELD: Cell<ManuallyDrop<Option<Locks>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

/// Installs the handlers, the first time.
pub fn watch() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if !WATCHING.swap(true, Ordering::AcqRel) {
        // SAFETY: the handlers take no argument, and glibc drops them if this code is unloaded.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
}

extern "C" fn before() {
    // Now, since making this thread's record takes one of the locks.
    thread::current();
    HELD.set(ManuallyDrop::new(Some(Locks {
        threads: lock(&thread::THREADS),
        platforms: lock(&platform::ALL),
        veterans: lock(&exit::VETERANS),
        _others: Box::new((
            lock(&session::SHARED.0),
            lock(&registry::REGISTRY),
            lock(&tools::SUBSCRIBERS),
            lock(&trace::OUTPUT),
            lock(&handles::FREE),
        )),
    })));
}

fn take() -> Option<Locks> {
    ManuallyDrop::into_inner(HELD.take())
}

extern "C" fn in_parent() {
    drop(take());
}

extern "C" fn in_child() {
    let Some(mut locks) = take() else { return };
    locks.threads.keep_only(thread::current());
    for platform in locks.platforms.iter().filter(|platform| !platform.driverless) {
        platform.instance.door.shut(State::Forked);
    }
    for veteran in locks.veterans.iter() {
        veteran.inherited.store(true, Ordering::Relaxed);
    }
}
