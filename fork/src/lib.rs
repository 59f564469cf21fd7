//! Counts forks, and keeps them apart from the dynamic loader's work.
//!
//! Internal to Tenon: any release may change this crate.
//!
//! glibc lets one thread fork while another is inside `dlopen` or `dlclose`. The child then inherits
//! a locked list of exit handlers or a half-changed list of libraries, and hangs in `exit` or fails
//! in its next `dlopen`. So a fork waits for such calls, if they are made through [`without_fork`].
//!
//! Every wait here has a time limit. The thread that waits may be in a library's constructor, and
//! so hold the loader's lock that the other thread needs.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

/// How long a fork waits for calls. A call waits twice as long for a fork, which so goes first.
const FORK_TIMEOUT: Duration = Duration::from_secs(1);

static FORKS: AtomicU32 = AtomicU32::new(0);
/// The threads that are forking now.
static FORKING: AtomicU32 = AtomicU32::new(0);
/// The calls of [`without_fork`] that are under way.
static CALLS: AtomicU32 = AtomicU32::new(0);

/// Begins to watch for forks. False if there is no memory for that.
pub fn watch() -> bool {
    extern "C" fn before() {
        FORKING.fetch_add(1, SeqCst);
        wait_for_zero(&CALLS, Instant::now() + FORK_TIMEOUT);
    }
    extern "C" fn in_parent() {
        FORKING.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
        FORKING.store(0, SeqCst);
        CALLS.store(0, SeqCst);
    }
    static WATCHING: AtomicBool = AtomicBool::new(false);
    // Two threads may both register the handlers, which does no harm. Waiting could deadlock.
    if !WATCHING.load(Acquire) {
        // SAFETY: the handlers take no lock, and glibc drops them if this code is unloaded.
        if unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) } != 0 {
            return false;
        }
        WATCHING.store(true, Release);
    }
    true
}

/// A number that is greater in the child of each fork since [`watch`].
#[inline]
pub fn generation() -> u32 {
    FORKS.load(Relaxed)
}

/// Makes a short call, while forks on other threads wait. It allocates nothing after [`watch`].
pub fn without_fork<T>(call: impl FnOnce() -> T) -> T {
    struct Counted;
    impl Drop for Counted {
        fn drop(&mut self) {
            // It is 0 already in a child that was forked from inside the call.
            let _ = CALLS.fetch_update(SeqCst, SeqCst, |calls| calls.checked_sub(1));
        }
    }

    watch();
    let deadline = Instant::now() + 2 * FORK_TIMEOUT;
    loop {
        let is_late = !wait_for_zero(&FORKING, deadline);
        CALLS.fetch_add(1, SeqCst);
        let _counted = Counted;
        if is_late || FORKING.load(SeqCst) == 0 {
            return call();
        }
    }
}

/// False if the deadline comes first.
fn wait_for_zero(count: &AtomicU32, deadline: Instant) -> bool {
    while count.load(SeqCst) != 0 {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(Duration::from_micros(50));
    }
    true
}
