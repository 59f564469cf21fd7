//! Exit handlers. They run newest first, which decides when each is added.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use tenon_openmp_mapping::ThreadCount;

use crate::registry;

static EXITING: AtomicBool = AtomicBool::new(false);
/// The threads that are calling a plugin without the runtime's knowing.
static IN_PLUGIN: ThreadCount = ThreadCount::zero();
/// How long exit waits for them.
const PATIENCE: Duration = Duration::from_millis(250);

/// Makes a short call into a plugin, which exit will not shut down meanwhile.
#[inline]
pub fn unless_begun<R>(call: impl FnOnce() -> R) -> Option<R> {
    let _counted = IN_PLUGIN.enter();
    (!EXITING.load(SeqCst)).then(call)
}

pub fn has_begun() -> bool {
    EXITING.load(Relaxed)
}

/// Called at the first use of a device, so that the handler runs before those that unregister the
/// libraries which were there by then.
pub fn watch() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn exiting() {
        EXITING.store(true, Relaxed);
    }
    if !WATCHING.swap(true, Relaxed) {
        // SAFETY: this library is never unmapped.
        unsafe { libc::atexit(exiting) };
    }
}

/// Has the images' destructors run before the runtime shuts the drivers down. The runtime adds its
/// last handler for a plugin at that plugin's first load, so this is called just after that load.
pub fn destroy_images_before_drivers() {
    extern "C" fn exiting() {
        EXITING.store(true, SeqCst);
        let start = Instant::now();
        while !IN_PLUGIN.is_zero() && start.elapsed() < PATIENCE {
            thread::yield_now();
        }
        registry::destroy_images_on_drivers();
    }
    // SAFETY: this library is never unmapped.
    unsafe { libc::atexit(exiting) };
}
