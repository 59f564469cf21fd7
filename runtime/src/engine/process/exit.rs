//! Shutting platforms down at exit, before the drivers beneath them tear themselves down.
//!
//! Exit handlers run newest first, and a driver registers its own whenever it likes: typically in
//! init, and again when it first loads a module. Ours is registered after each. A driver is never
//! unloaded, so once in the life of the process is enough, however often the runtime restarts.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::history::History;
use crate::engine::platform;
use crate::engine::sync::Deadline;

/// How long exit waits for one platform's calls and queued work.
const TIMEOUT: Duration = Duration::from_millis(250);

static BEGUN: AtomicBool = AtomicBool::new(false);

/// Whether one of our exit handlers has run.
pub fn has_begun() -> bool {
    BEGUN.load(Ordering::Acquire)
}

pub fn deadline() -> Deadline {
    Deadline::after(TIMEOUT)
}

pub fn after_init(plugin: &'static History, driverless: bool) {
    plugin.has_driver.fetch_or(!driverless, Ordering::Relaxed);
    register_once(&plugin.initialised, plugin);
}

/// A load that failed may have started the driver's compiler all the same.
pub fn after_module_load(plugin: &'static History, succeeded: bool) {
    if plugin.has_driver.load(Ordering::Relaxed) {
        let done = if succeeded { &plugin.loaded_module } else { &plugin.failed_to_load_module };
        register_once(done, plugin);
    }
}

fn register_once(done: &AtomicBool, plugin: &'static History) {
    unsafe extern "C" {
        static __dso_handle: u8;
        fn __cxa_atexit(
            handler: unsafe extern "C" fn(*mut c_void),
            argument: *mut c_void,
            library: *const u8,
        ) -> c_int;
    }
    if done.swap(true, Ordering::Relaxed) {
        return;
    }
    // glibc does not reset the lock of its list of handlers in a child, where `exit` takes it.
    let _no_fork = super::fork::postpone();
    // Naming our own library matters for a handler registered before `main`: it then runs with our
    // destructors, ahead of the vendor's, and not after all of them.
    // SAFETY: the argument is what the handler takes, and lives for ever.
    unsafe {
        __cxa_atexit(on_exit, ptr::from_ref(plugin).cast_mut().cast(), &raw const __dso_handle)
    };
}

unsafe extern "C" fn on_exit(plugin: *mut c_void) {
    // SAFETY: `register_once` passed this.
    let plugin = unsafe { &*plugin.cast::<History>() };
    BEGUN.store(true, Ordering::Release);
    plugin.exit_handler_ran.store(true, Ordering::Relaxed);
    for platform in platform::all().filter(|platform| ptr::eq(platform.instance.history, plugin)) {
        platform.exit(deadline());
    }
}
