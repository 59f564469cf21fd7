//! Keeping the runtime whole across `fork`.
//!
//! Every process-wide lock is held over the fork, so that the child inherits none from a thread
//! that did not come along. None is held over foreign code, so taking them cannot deadlock.
//!
//! The locks of a device and of its plugin cannot be taken in that way. So the child never touches
//! a platform that another thread was calling: see `Platform::after_fork_in_child`.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::MutexGuard;

use super::history::{self, History};
use crate::engine::handles::{self, FreeSlots};
use crate::engine::platform::{self, Platform};
use crate::engine::registry::{self, Registry};
use crate::engine::session::{self, Session};
use crate::engine::sync::{Arc, Mutex, lock};
use crate::engine::tools::trace_file::{self, TraceFile};
use crate::engine::tools::{self, Subscriber};
use crate::engine::{Text, thread};

type Guard<T> = MutexGuard<'static, T>;

struct Locks {
    platforms: Guard<Vec<Arc<Platform>>>,
    histories: Guard<Vec<(Text, &'static History)>>,
    subscribers: Guard<Vec<Subscriber>>,
    _session: Guard<Option<(Arc<Session>, u64)>>,
    _registry: Guard<Registry>,
    _trace: Guard<Option<TraceFile>>,
    _free_slots: Guard<FreeSlots>,
    _postponed: Guard<()>,
}

thread_local! {
    /// `ManuallyDrop`, so that this has no destructor to register.
    static HELD: Cell<ManuallyDrop<Option<Locks>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

/// Installed as the library is loaded. Any later, a fork on another thread could be under way
/// without them.
#[used]
#[unsafe(link_section = ".init_array.00100")]
static INSTALL_HANDLERS: extern "C" fn() = {
    extern "C" fn install() {
        // SAFETY: the handlers take no argument, and glibc drops them if this code is unloaded.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
    install
};

/// Makes a fork on another thread wait until the result is dropped.
pub fn postpone() -> Guard<()> {
    static POSTPONED: Mutex<()> = Mutex::new(());
    lock(&POSTPONED)
}

extern "C" fn before() {
    HELD.set(ManuallyDrop::new(Some(Locks {
        platforms: lock(&platform::ALL),
        histories: lock(&history::HISTORIES),
        subscribers: lock(&tools::SUBSCRIBERS),
        _session: lock(&session::SHARED.0),
        _registry: lock(&registry::REGISTRY),
        _trace: lock(&trace_file::TRACE),
        _free_slots: lock(&handles::FREE),
        _postponed: postpone(),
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
    locks.platforms.iter().for_each(|platform| platform.after_fork_in_child());
    locks.histories.iter().for_each(|(_, history)| history.after_fork_in_child());
    locks.subscribers.iter_mut().for_each(Subscriber::after_fork_in_child);
    // Last, since the platforms read the other threads' hazards.
    thread::after_fork_in_child();
}
