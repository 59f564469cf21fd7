//! One simulated driver: its state, and what happens around every call.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::ops::{Deref, DerefMut};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::{fs, mem, process};

use crate::arena::Arena;
use crate::code::{self, Code, Result};
use crate::context::Context;
use crate::event::Event;
use crate::memory::Allocation;
use crate::module::Module;
use crate::registration::Registration;
use crate::stream::Stream;
use crate::{
    Function, Hardware, Point, Report, Settings, Vendor, abort, callback, journal, misuse, note,
};

/// A context, stream, event, module or function. It cannot be dereferenced, and is never reused.
pub type Handle = u64;

/// A call with one of these in its name takes effect even when it is made to fail. That is how a
/// real one reports an earlier error, and a caller could do nothing about any other failure.
const ALWAYS_EFFECTIVE: [&str; 6] = ["Free", "Destroy", "Unload", "Release", "Pop", "Unregister"];

/// Whether the driver's own exit handler has run.
static TORN_DOWN: AtomicBool = AtomicBool::new(false);

/// A simulated driver.
#[derive(Debug)]
pub struct Driver {
    vendor: Vendor,
    loaded: OnceLock<(PathBuf, Mutex<State>)>,
    /// The process that initialised the driver, or 0.
    owner: AtomicU32,
}

/// Everything that a driver holds.
#[derive(Debug)]
pub struct State {
    /// Whose driver this is.
    pub vendor: Vendor,
    /// How it behaves.
    pub settings: Settings,
    /// The fault that HIP 7 keeps for the whole process.
    pub queue_error: Option<Code>,
    pub(crate) hardware: Vec<Hardware>,
    pub(crate) calls: BTreeMap<&'static str, u64>,
    pub(crate) arena: Option<Arena>,
    pub(crate) contexts: BTreeMap<Handle, Context>,
    /// By address.
    pub(crate) allocations: BTreeMap<u64, Allocation>,
    pub(crate) streams: BTreeMap<Handle, Stream>,
    pub(crate) events: BTreeMap<Handle, Event>,
    pub(crate) modules: BTreeMap<Handle, Module>,
    pub(crate) functions: BTreeMap<Handle, Function>,
    /// By host address.
    pub(crate) registrations: BTreeMap<u64, Registration>,
    /// The streams that are capturing a graph, and whether each capture is still valid.
    pub(crate) captures: BTreeMap<Handle, bool>,
    /// The streams and events whose locks calls hold while they wait, once for each such call.
    locked: Vec<Handle>,
    handles: u64,
}

/// A call in progress, which has the driver's state to itself except while it waits.
#[derive(Debug)]
pub struct Call {
    lock: &'static Mutex<State>,
    state: Option<MutexGuard<'static, State>>,
    /// Whether the call is to return without waiting.
    wait_fails: bool,
}

impl Driver {
    /// A driver that has not read its settings yet.
    pub const fn new(vendor: Vendor) -> Self {
        Self { vendor, loaded: OnceLock::new(), owner: AtomicU32::new(0) }
    }

    /// Runs the body of the exported function `name`, unless that is to fail.
    pub fn call(&'static self, name: &'static str, body: impl FnOnce(&mut Call) -> Result) -> Code {
        let (journal, lock) = self.load();
        journal::enter(name, journal);
        // Before the lock is taken: a thread that the fork left behind may hold it.
        if self.is_started() && self.owner.load(Ordering::Relaxed) != process::id() {
            if self.vendor == Vendor::Hip {
                misuse!("HIP was initialised before this process was forked");
            }
            note("called after fork");
            return code::NOT_INITIALIZED;
        }
        if TORN_DOWN.load(Ordering::Relaxed) {
            note("called after the driver's exit handler");
            return code::DEINITIALIZED;
        }

        if callback::is_running() {
            misuse!("a host callback calls the driver");
        }

        let mut call = Call { lock, state: lock.lock().ok(), wait_fails: false };
        *call.calls.entry(name).or_default() += 1;
        let failure = call.settings.failure_of(name);
        let may_wait = name.contains("Synchronize") || name.contains("Memcpy");
        call.wait_fails = failure.is_some() && may_wait && call.settings.failed_waits_do_nothing;
        let takes_effect = failure.is_none()
            || call.wait_fails
            || name.contains("Synchronize")
            || ALWAYS_EFFECTIVE.iter().any(|word| name.contains(word));
        let mut outcome = Ok(());
        if takes_effect {
            outcome = call.check_capture(name).and_then(|()| body(&mut call));
        }
        failure.or(outcome.err()).unwrap_or(code::SUCCESS)
    }

    /// Whether `start` has been called, in this process or before a fork.
    pub fn is_started(&self) -> bool {
        self.owner.load(Ordering::Relaxed) != 0
    }

    /// Initialises the driver. Like a real one, it registers its teardown only now.
    pub fn start(&self) {
        extern "C" fn tear_down() {
            TORN_DOWN.store(true, Ordering::Relaxed);
        }
        if self.owner.swap(process::id(), Ordering::Relaxed) == 0 {
            // SAFETY: the handler only sets a flag, and the library is never unmapped.
            unsafe { libc::atexit(tear_down) };
        }
    }

    /// Changes the settings by lines of text, and gives the counts. The line `fault DEVICE CODE`
    /// ruins a device's primary context instead.
    pub fn control(&'static self, lines: &str, current: u64) -> Report {
        let mut state = self.load().1.lock().expect("a panic aborts the process");
        for line in lines.lines() {
            let fault = line.strip_prefix("fault ").and_then(|rest| {
                let (device, code) = rest.split_once(' ')?;
                Some((state.primary_context(device.parse().ok()?).ok()?, code.parse().ok()?))
            });
            if let Some((context, code)) = fault {
                state.fault(context, code);
            } else if state.settings.apply(line).is_err() {
                abort(format_args!("no such setting: {line}"));
            }
        }
        let calls = state.calls.iter().map(|(&name, &count)| (name.into(), count)).collect();
        let mut live = BTreeMap::new();
        for (context, kind) in state.objects() {
            *live.entry((state.contexts[&context].device, kind)).or_default() += 1;
        }
        let unfinished = state.queued().filter(|(_, work)| !work.is_marker()).count() as u64;
        Report { calls, live, current, unfinished }
    }

    fn load(&self) -> &(PathBuf, Mutex<State>) {
        if let Some(loaded) = self.loaded.get() {
            return loaded;
        }
        // Outside the once-guard: `dladdr` takes the loader's lock, which a racer may hold.
        let library = own_path();
        let beside = |suffix| PathBuf::from(format!("{}.{suffix}", library.display()));
        let path = beside("settings");
        let text = fs::read_to_string(&path)
            .unwrap_or_else(|error| abort(format_args!("{}: {error}", path.display())));
        let mut settings = Settings::default();
        if let Err(line) = settings.apply(&text) {
            abort(format_args!("{}: no such setting: {line}", path.display()));
        }
        self.loaded.get_or_init(|| (beside("journal"), State::new(self.vendor, settings).into()))
    }
}

/// The path by which this library was opened, with links unresolved.
fn own_path() -> PathBuf {
    // SAFETY: all zeros is a valid `Dl_info`. The address is in this library, so `dladdr` finds it
    // and gives a name that lasts as long as the library.
    let name = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        libc::dladdr((&raw const TORN_DOWN).cast(), &mut info);
        CStr::from_ptr(info.dli_fname)
    };
    OsStr::from_bytes(name.to_bytes()).into()
}

impl State {
    fn new(vendor: Vendor, settings: Settings) -> Self {
        let devices = settings.devices.iter().enumerate();
        Self {
            vendor,
            hardware: devices.map(|(index, name)| Hardware::new(vendor, index, name)).collect(),
            settings,
            calls: BTreeMap::new(),
            arena: None,
            contexts: BTreeMap::new(),
            allocations: BTreeMap::new(),
            streams: BTreeMap::new(),
            events: BTreeMap::new(),
            modules: BTreeMap::new(),
            functions: BTreeMap::new(),
            registrations: BTreeMap::new(),
            captures: BTreeMap::new(),
            locked: Vec::new(),
            queue_error: None,
            handles: 0,
        }
    }

    /// The device with this ordinal.
    pub fn hardware(&self, device: i32) -> Result<&Hardware> {
        self.hardware.get(device as usize).ok_or(code::INVALID_DEVICE)
    }

    pub(crate) fn new_handle(&mut self) -> Handle {
        self.handles += 1;
        0x51a1_0000_0000_0000 + 16 * self.handles
    }
}

impl Call {
    /// Runs the work before these points, and waits for it. Other threads' calls go on meanwhile.
    pub fn wait(&mut self, points: &[Point]) {
        while !self.wait_fails && !self.poll(points) && self.queue_error.is_none() {
            self.pause();
        }
    }

    /// Lets other threads' calls go on for a millisecond, or until a kernel ends.
    pub fn pause(&mut self) {
        let mut devices = self.device_sockets();
        self.state = None;
        // Another caller may take the reply that this one waits for, hence the timeout.
        // SAFETY: the pointer and the length are the vector's.
        unsafe { libc::poll(devices.as_mut_ptr(), devices.len() as _, 1) };
        self.state = self.lock.lock().ok();
    }

    /// Holds the locks of these streams or events, as HIP does during some waits.
    pub fn holding<T>(&mut self, objects: &[Handle], body: impl FnOnce(&mut Self) -> T) -> T {
        self.locked.extend(objects);
        let result = body(self);
        for object in objects {
            let index = self.locked.iter().position(|it| it == object);
            self.locked.swap_remove(index.expect("this call added it"));
        }
        result
    }

    /// Records in the journal that the call would block, if another holds the object's lock.
    pub fn expect_unlocked(&self, object: Handle) {
        if self.locked.contains(&object) {
            note("would block on a lock that another call holds");
        }
    }
}

impl Deref for Call {
    type Target = State;

    fn deref(&self) -> &State {
        self.state.as_ref().expect("a panic aborts the process")
    }
}

impl DerefMut for Call {
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_mut().expect("a panic aborts the process")
    }
}

/// The object behind a handle. Neither vendor promises to notice a handle that is not live.
pub(crate) fn live<T>(found: Option<T>, what: &str, handle: Handle) -> T {
    found.unwrap_or_else(|| misuse!("{handle:#x} is not a live {what}"))
}
