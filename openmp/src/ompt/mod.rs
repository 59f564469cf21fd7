//! OMPT's device and target callbacks.
//!
//! A tool registers with libomp, which hands us a way to ask for its callbacks. With no tool, each
//! construct costs one test of a pointer.

mod scope;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{mem, ptr};

pub use scope::{Kind, Operation, Scope, Side};

use crate::device::Device;
use crate::once::Race;
use crate::report::warn;
use crate::{discovery, fork, libomp};

const DEVICE_INITIALIZE: c_int = 12;
const DEVICE_FINALIZE: c_int = 13;
const DEVICE_LOAD: c_int = 14;
const DEVICE_UNLOAD: c_int = 15;

type Lookup = unsafe extern "C" fn(*const c_char) -> *const c_void;
type GetData = unsafe extern "C" fn() -> *mut u64;

static TOOL: Race<Tool> = Race::new();

#[derive(Debug)]
struct Tool {
    get_callback: unsafe extern "C" fn(c_int, *mut *const c_void) -> c_int,
    task_data: GetData,
    target_task_data: GetData,
}

impl Tool {
    /// What the tool has registered for an event, which it may change at any time.
    ///
    /// # Safety
    /// `F` is the event's type of callback.
    unsafe fn callback<F>(&self, event: c_int) -> Option<F> {
        let mut found = ptr::null();
        // SAFETY: the output is writable.
        let registered = unsafe { (self.get_callback)(event, &mut found) } != 0;
        // SAFETY: the caller's promise.
        (registered && !found.is_null()).then(|| unsafe { mem::transmute_copy(&found) })
    }
}

/// Calls the tool's callback for an event, if there is one, and says whether there was. The
/// arguments' types make its signature.
macro_rules! tell {
    ($tool:expr, $event:expr, $($argument:expr => $type:ty),* $(,)?) => {{
        type Callback = unsafe extern "C" fn($($type),*);
        // SAFETY: each use spells out the signature that the specification gives the event.
        match unsafe { $tool.callback::<Callback>($event) } {
            Some(callback) => {
                // SAFETY: and passes the values that it gives them.
                unsafe { callback($($argument),*) };
                true
            }
            None => false,
        }
    }};
}
use tell;

/// Asks libomp for the tool, if there is one.
pub fn connect() {
    #[repr(C)]
    struct Client {
        initialize: unsafe extern "C" fn(Lookup, c_int, *mut u64) -> c_int,
        finalize: extern "C" fn(*mut u64),
        data: u64,
    }
    unsafe extern "C" fn initialize(lookup: Lookup, _host: c_int, _data: *mut u64) -> c_int {
        // SAFETY: these are the entry points' signatures, and `Option` makes room for null.
        let find = || unsafe {
            let get = |name: &CStr| Some(lookup(name.as_ptr())).filter(|found| !found.is_null());
            Some(Tool {
                get_callback: mem::transmute_copy(&get(c"ompt_get_callback")?),
                task_data: mem::transmute_copy(&get(c"ompt_get_task_data")?),
                target_task_data: mem::transmute_copy(&get(c"ompt_get_target_task_data")?),
            })
        };
        match find() {
            Some(tool) => _ = TOOL.publish(tool),
            None => warn("this libomp is too old to pass target callbacks on to the OMPT tool"),
        }
        1
    }
    /// The last chance to tell the tool anything: after this, libomp says that it has no callbacks.
    extern "C" fn finalize(_data: *mut u64) {
        if !fork::is_torn() {
            discovery::known().iter().for_each(|device| finalize_device(device));
        }
    }
    static CLIENT: Client = Client { initialize, finalize, data: 0 };

    // SAFETY: that is its signature. It only calls the client's functions, now and at exit.
    unsafe {
        if let Some(connect) =
            libomp::function::<unsafe extern "C" fn(&'static Client)>(c"ompt_libomp_connect")
        {
            connect(&CLIENT);
        }
    }
}

#[inline]
pub fn has_tool() -> bool {
    TOOL.get().is_some()
}

/// Tells the tool of the devices at the first use of one. As on LLVM, a tool that listens for their
/// initialisation hears of all of them at once; otherwise only the used one is later finalised.
pub fn initialize_devices(used: &Device) {
    let Some(tool) = TOOL.get() else { return };
    // SAFETY: the callback is not called.
    let listens = unsafe { tool.callback::<Lookup>(DEVICE_INITIALIZE) }.is_some();
    for device in discovery::known().iter().filter(|it| listens || it.number == used.number) {
        if !device.announced.run(|| initialize_device(tool, device)) {
            warn("the OMPT tool is still initialising a device on another thread; not waiting");
        }
    }
}

fn initialize_device(tool: &Tool, device: &Device) {
    /// There is no tracing interface, but tools call this without checking it for null.
    extern "C" fn no_entry_points(_name: *const c_char) -> *const c_void {
        ptr::null()
    }
    tell!(tool, DEVICE_INITIALIZE,
        device.number => c_int,
        device.info.name.as_ptr() => *const c_char,
        device.handle.0.cast() => *mut c_void,
        no_entry_points => Lookup,
        ptr::null() => *const c_char,
    );
}

/// Tells the tool that a device's use has ended, if it was told that it began.
pub fn finalize_device(device: &Device) {
    let Some(tool) = TOOL.get().filter(|_| device.announced.reset()) else { return };
    tell!(tool, DEVICE_FINALIZE, device.number => c_int);
}

pub fn image_loaded(number: c_int, image: &[u8], module: u64) {
    let Some(tool) = TOOL.get() else { return };
    // The image comes from no file, and its address on the device is not known.
    tell!(tool, DEVICE_LOAD,
        number => c_int,
        ptr::null() => *const c_char,
        0 => i64,
        ptr::null() => *const c_void,
        image.len() => usize,
        image.as_ptr() => *const u8,
        ptr::null() => *const c_void,
        module => u64,
    );
}

pub fn image_unloaded(number: c_int, module: u64) {
    let Some(tool) = TOOL.get() else { return };
    tell!(tool, DEVICE_UNLOAD, number => c_int, module => u64);
}
