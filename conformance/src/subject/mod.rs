//! Thin wrappers over a plugin's raw table.
//!
//! They validate nothing, so that they can hide no fault. They take device addresses as plain
//! numbers and trust the check to give good ones: a check's process is expendable. An object is
//! released when it is dropped, so declare memory and modules before the streams that use them.

mod device;
mod flags;
mod hold;
mod instance;
mod kit;
mod limit;
mod memory;
mod module;
mod plugin;
mod poll;
mod stream;
mod table;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tenon_abi::{RegisterFn, Version};
use tenon_loader::text;

pub(crate) use device::Device;
pub(crate) use instance::Instance;
pub(crate) use kit::Kit;
pub(crate) use limit::Limit;
pub(crate) use memory::{Buffer, Span, Staging};
pub(crate) use module::{Kernel, Module, Shape};
pub(crate) use plugin::Claims;
pub(crate) use poll::eventually;
pub(crate) use stream::{Event, Queue, Stream};
pub(crate) use table::{Call, Handle, Table, call, register, status_name};

use crate::check::{Checked, Probe, Setup};

/// The plugin under test. It is loaded when a check first needs its entry point.
pub(crate) struct Subject {
    setup: Arc<Setup>,
    notes: Arc<Notes>,
    entry_point: OnceLock<Checked<RegisterFn>>,
}

/// What happened during a check that its body does not return.
#[derive(Default)]
pub(crate) struct Notes {
    /// Why a pass is only a best effort.
    gaps: Mutex<Vec<String>>,
    /// The first failure of a call in a destructor, or `Ok` once a check has excused them all.
    releases: OnceLock<Checked>,
    /// Whether each supplied image has its kernels, once that is known.
    images: [OnceLock<Checked>; 3],
    /// Whether the kernel of a hold has been seen to start, and then never to end.
    kernel_was_killed: AtomicBool,
    /// Whether a call has given `DEVICE_LOST`.
    device_was_lost: AtomicBool,
}

impl Notes {
    /// Makes a pass only a best effort. `why` names the call or the limit behind that.
    pub fn best_effort(&self, why: impl Into<String>) {
        const MOST_REASONS: usize = 3;
        let (mut gaps, why) = (lock(&self.gaps), why.into());
        if gaps.len() < MOST_REASONS && !gaps.contains(&why) {
            gaps.push(why);
        }
    }

    fn releases(&self) -> Checked {
        self.releases.get().cloned().unwrap_or(Ok(()))
    }

    /// Keeps the result of a call in a destructor, so that its failure fails the check.
    fn released(&self, result: Call) {
        if let Err(refusal) = result {
            self.releases.get_or_init(|| Err(refusal.into()));
        }
    }
}

impl Subject {
    pub fn new(setup: &Setup) -> Self {
        Self { setup: Arc::new(setup.clone()), notes: Arc::default(), entry_point: OnceLock::new() }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Makes a pass only a best effort.
    pub fn best_effort(&self, why: impl Into<String>) {
        self.notes.best_effort(why);
    }

    /// From now on, a call that releases something may fail.
    pub fn allow_failed_releases(&self) {
        self.notes.releases.get_or_init(|| Ok(()));
    }

    /// What the manifest says. This runs none of the plugin's code.
    pub fn claims(&self) -> Checked<Claims> {
        plugin::claims(&self.setup.plugin)
    }

    pub fn entry_point(&self) -> Checked<RegisterFn> {
        self.entry_point.get_or_init(|| plugin::load(&self.setup.plugin)).clone()
    }

    /// Shakes hands as today's host would.
    pub fn table(&self) -> Checked<Table> {
        self.table_at(self.claims()?.agreed)
    }

    /// Shakes hands as a host of this version would.
    pub fn table_at(&self, host: Version) -> Checked<Table> {
        self.adopt(table::handshake(self.entry_point()?, host)?)
    }

    /// Wraps a table that a check has had filled.
    pub fn adopt(&self, slots: tenon_abi::Plugin) -> Checked<Table> {
        Table::new(slots, Arc::clone(&self.setup), Arc::clone(&self.notes))
    }

    /// A new instance. Skips the check if there is no device.
    pub fn init(&self) -> Checked<Instance> {
        self.table()?.init()
    }

    /// The device under test, on an instance of its own.
    pub fn open(&self, stream_limit: u32) -> Checked<Device> {
        Ok(self.init()?.open(stream_limit)?)
    }

    /// Ends a check, and gives the reasons if it passed only as a best effort.
    pub fn finish(&self, body: Checked) -> Checked<Option<String>> {
        let notes = &self.notes;
        // A watchdog that resets the device fails whichever calls come next.
        let was_reset = notes.kernel_was_killed.load(SeqCst) && notes.device_was_lost.load(SeqCst);
        if !was_reset {
            body.and_then(|()| notes.releases())?;
        }
        Ok(Some(lock(&notes.gaps).join("; ")).filter(|gaps| !gaps.is_empty()))
    }

    pub fn probe(&self) -> Checked<Probe> {
        let instance = self.init()?;
        let info = instance.device_info(self.setup.device)?;
        let kernels = match self.setup.kernels.as_slice() {
            [] => instance.best_images().map(|set| set.target),
            _ => Some("supplied"),
        };
        Ok(Probe {
            abi: instance.table().version().to_string(),
            driver: text(&instance.platform_info()?.driver),
            device_count: instance.device_count()?,
            device: text(&info.name),
            architecture: text(&info.architecture),
            kernels: kernels.map(str::to_owned),
        })
    }
}

/// Locks a mutex whose data is sound even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a value until the process ends, where a leak checker sees that it is still in use.
pub(crate) fn keep_until_exit<'a, T: ?Sized>(value: Box<T>) -> &'a mut T {
    static KEPT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let value = Box::leak(value);
    lock(&KEPT).push(std::ptr::from_mut(value).addr());
    value
}
