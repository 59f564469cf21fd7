//! The handshake, and the one way in which slots are called.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{fmt, thread};

use tenon_abi::status::{self, DEVICE_LOST, OK, UNSUPPORTED};
use tenon_abi::{Error, Host, Plugin, RegisterFn, Status, Version};

use tenon_loader::text;
use tenon_loader::trace::{Arguments, Slot};

use super::{Notes, limit};
use crate::check::{Checked, Setup, Stop};
use crate::trace::traced;

/// The result of calling a slot.
pub(crate) type Call<T = ()> = Result<T, Refusal>;

/// A call that did not give `OK`.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub slot: &'static str,
    pub status: Status,
    pub message: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&status_name(self.status))?;
        if self.message.is_empty() { Ok(()) } else { write!(f, ": {}", self.message) }
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        let stop = Self::broken(format_args!("{} to succeed", refusal.slot), &refusal);
        if refusal.status == UNSUPPORTED { stop.blame("VER-04") } else { stop }
    }
}

pub(crate) fn status_name(status: Status) -> String {
    status::name(status).map_or_else(|| format!("the unknown status {status}"), str::to_owned)
}

/// One of the plugin's opaque handles.
#[derive(Debug)]
pub(crate) struct Handle<T>(pub *mut T);

// SAFETY: the ABI lets any thread use any handle (INIT-06).
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<T> {}

/// `call!(table.slot(arguments))` calls a slot, adding its `error` argument, and gives a [`Call`].
macro_rules! call {
    ($table:ident . $slot:ident ( $($argument:expr),* $(,)? )) => {{
        let slot = $table.slots.$slot.expect("`Table::new` checks the agreed version's slots");
        $table.call(stringify!($slot), slot, ($($argument,)*))
    }};
}
pub(crate) use call;

/// A table with every slot of its version.
#[derive(Clone)]
pub(crate) struct Table {
    pub slots: Plugin,
    pub(super) setup: Arc<Setup>,
    pub(super) notes: Arc<Notes>,
    on_new_threads: bool,
}

impl Table {
    pub(super) fn new(slots: Plugin, setup: Arc<Setup>, notes: Arc<Notes>) -> Checked<Self> {
        let Some(missing) = slots.first_missing() else {
            return Ok(Self { slots, setup, notes, on_new_threads: false });
        };
        let expected = format!("every slot of ABI {}.{}", slots.abi_major, slots.abi_minor);
        let actual = format!("a table of {} bytes without `{missing}`", slots.size);
        Err(Stop::broken(expected, actual).blame("VER-04"))
    }

    /// The agreed version.
    pub fn version(&self) -> Version {
        Version::new(self.slots.abi_major, self.slots.abi_minor)
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Whether the agreed version has what came with this minor.
    pub fn has_minor(&self, minor: u16) -> bool {
        self.slots.abi_minor >= minor
    }

    /// Makes a pass only a best effort.
    pub fn best_effort(&self, why: impl Into<String>) {
        self.notes.best_effort(why);
    }

    /// Fails if a call that a destructor made has failed.
    pub fn releases(&self) -> Checked {
        self.notes.releases()
    }

    /// Makes each call through this table the first on a thread of its own.
    pub fn on_new_threads(self) -> Self {
        Self { on_new_threads: true, ..self }
    }

    /// Calls any function of the plugin that takes `error` last, such as one of an extension.
    ///
    /// # Safety
    ///
    /// The arguments are as the function demands.
    pub unsafe fn call<S>(&self, name: &'static str, slot: S, arguments: S::Arguments) -> Call
    where
        S: Slot<Arguments: Arguments>,
    {
        // SAFETY: the caller makes the same promise.
        self.invoke(name, &mut |error| unsafe {
            traced(name, arguments, || limit::apply(|| slot.call(arguments, error)))
        })
    }

    fn invoke(&self, name: &'static str, mut slot: &mut dyn FnMut(*mut Error) -> Status) -> Call {
        let mut message = [0; 1024];
        let capacity = message.len() as u32;
        let mut error = Error { capacity, message: message.as_mut_ptr(), ..Error::default() };
        let status = if self.on_new_threads {
            let lent = &(Handle(&raw mut slot), Handle(&raw mut error));
            // SAFETY: this thread touches neither until the other has ended.
            let run = move || unsafe { (*lent.0.0)(lent.1.0) };
            thread::scope(|scope| scope.spawn(run).join()).expect("a slot cannot unwind")
        } else {
            slot(&mut error)
        };
        if status == DEVICE_LOST {
            self.notes.device_was_lost.store(true, Ordering::SeqCst);
        }
        match status {
            OK => Ok(()),
            _ => Err(Refusal { slot: name, status, message: text(&message) }),
        }
    }
}

/// Calls the entry point.
///
/// # Safety
///
/// Both structs are as long as they state.
pub(crate) unsafe fn register(
    entry_point: RegisterFn,
    host: *const Host,
    table: *mut Plugin,
) -> Status {
    // SAFETY: the caller makes the same promise.
    unsafe { traced(tenon_abi::ENTRY_POINT, (host, table), || entry_point(host, table)) }
}

pub(super) fn handshake(entry_point: RegisterFn, host: Version) -> Checked<Plugin> {
    let offer = Host { abi_major: host.major, abi_minor: host.minor, ..Host::default() };
    let mut slots = Plugin::default();
    slots.size = Plugin::size_at(host.minor).unwrap_or(slots.size);
    // SAFETY: both structs are at least as long as they state.
    match unsafe { register(entry_point, &offer, &mut slots) } {
        OK => Ok(slots),
        status => {
            let expected = format!("the entry point to accept a host with ABI {host}");
            Err(Stop::broken(expected, status_name(status)).blame("VER-01"))
        }
    }
}
