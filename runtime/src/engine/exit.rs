//! Shutting platforms down at exit, before the drivers beneath them tear themselves down.
//!
//! Exit handlers run newest first, and a driver registers its own whenever it likes: typically in
//! init, and again when it first loads a module. Ours is registered after each. A driver is never
//! unloaded, so once in the life of the process is enough, however often the runtime restarts.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::sync::{Deadline, Mutex, lock};
use super::{Text, platform};

/// How long exit waits for one platform's calls and queued work.
const PATIENCE: Duration = Duration::from_millis(250);

/// A plugin that has been initialised in this process or an ancestor, even if it is shut down now.
pub struct Veteran {
    name: Text,
    driverless: bool,
    tried_module: AtomicBool,
    loaded_module: AtomicBool,
    exited: AtomicBool,
    pub inherited: AtomicBool,
}

pub static VETERANS: Mutex<Vec<&'static Veteran>> = Mutex::new(Vec::new());
static BEGUN: AtomicBool = AtomicBool::new(false);

pub fn has_begun() -> bool {
    BEGUN.load(Ordering::Acquire)
}

pub fn deadline() -> Deadline {
    Deadline::after(PATIENCE)
}

fn veteran(name: &Text) -> Option<&'static Veteran> {
    lock(&VETERANS).iter().copied().find(|veteran| veteran.name == *name)
}

/// Whether the plugin's driver was started before this process was forked.
pub fn driver_is_inherited(name: &Text) -> bool {
    veteran(name).is_some_and(|it| !it.driverless && it.inherited.load(Ordering::Relaxed))
}

/// Whether the plugin's driver may have torn itself down: its exit handler has run.
pub fn driver_is_gone(name: &Text) -> bool {
    veteran(name).is_some_and(|it| !it.driverless && it.exited.load(Ordering::Relaxed))
}

pub fn after_init(name: &Text, driverless: bool) {
    if veteran(name).is_none() {
        let [tried_module, loaded_module, exited, inherited] = Default::default();
        let name = name.clone();
        let new = Box::leak(Box::new(Veteran {
            name,
            driverless,
            tried_module,
            loaded_module,
            exited,
            inherited,
        }));
        register(new);
        lock(&VETERANS).push(new);
    }
}

/// A load that failed may have started the driver's compiler all the same.
pub fn after_module_load(name: &Text, succeeded: bool) {
    let Some(veteran) = veteran(name).filter(|veteran| !veteran.driverless) else { return };
    let first = if succeeded { &veteran.loaded_module } else { &veteran.tried_module };
    if !first.swap(true, Ordering::Relaxed) {
        register(veteran);
    }
}

fn register(veteran: &'static Veteran) {
    unsafe extern "C" {
        static __dso_handle: u8;
        fn __cxa_atexit(
            handler: unsafe extern "C" fn(*mut c_void),
            argument: *mut c_void,
            library: *const u8,
        ) -> c_int;
    }
    // Naming our own library matters for a handler registered before `main`: it then runs with our
    // destructors, ahead of the vendor's, and not after all of them.
    // SAFETY: the argument is what the handler takes, and lives for ever.
    unsafe {
        __cxa_atexit(on_exit, ptr::from_ref(veteran).cast_mut().cast(), &raw const __dso_handle)
    };
}

unsafe extern "C" fn on_exit(veteran: *mut c_void) {
    // SAFETY: `register` passed this.
    let veteran = unsafe { &*veteran.cast::<Veteran>() };
    BEGUN.store(true, Ordering::Release);
    veteran.exited.store(true, Ordering::Relaxed);
    for platform in platform::all() {
        if *platform.instance.name == veteran.name {
            platform.exit(deadline());
        }
    }
}
