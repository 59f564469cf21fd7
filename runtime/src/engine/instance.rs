//! One initialised plugin, and the only way to call it: through a check of what it answers.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use tenon_abi::{self as abi, Status, Version, status};

use super::lifecycle::{Door, State};
use super::sync::Arc;
use super::thread::{self, LANES, MESSAGE_SIZE, Thread};
use super::{Text, log};
use crate::error::error;
use crate::{Error, Result};

pub struct Instance {
    pub table: abi::Plugin,
    pub raw: *mut abi::Instance,
    pub door: Door,
    pub lane: usize,
    /// The ABI version agreed with the plugin.
    pub agreed: Version,
    /// Shared, so that its address can be the plugin's log context before `self` has one.
    pub name: Arc<Text>,
    /// How many Rust objects lend out the plugin's memory. Exit leaves it alone while any does.
    pub lenders: AtomicUsize,
}

// SAFETY: the ABI lets any thread use an instance.
unsafe impl Send for Instance {}
// SAFETY: as for `Send`.
unsafe impl Sync for Instance {}

/// Calls a slot of the table, adding the `error` argument, and gives a `Result`. It needs `unsafe`.
macro_rules! ask {
    ($instance:expr, $thread:expr, $slot:ident($($argument:expr),*)) => {
        match $instance.table.$slot {
            Some(slot) => {
                $instance.check($thread, stringify!($slot), |error| slot($($argument,)* error))
            }
            None => Err($instance.lacks(stringify!($slot))),
        }
    };
}
pub(super) use ask;

impl Instance {
    /// Initialises a plugin, whose handshake filled `table`.
    pub fn init(table: abi::Plugin, name: Text) -> Result<Self> {
        static NEXT_LANE: AtomicUsize = AtomicUsize::new(0);
        let mut instance = Self {
            table,
            raw: ptr::null_mut(),
            door: Door::default(),
            lane: NEXT_LANE.fetch_add(1, Ordering::Relaxed) % LANES,
            agreed: Version::new(table.abi_major, table.abi_minor),
            name: Arc::new(name),
            lenders: AtomicUsize::new(0),
        };
        let services = abi::Services {
            abi_major: table.abi_major,
            abi_minor: table.abi_minor,
            context: Arc::as_ptr(&instance.name).cast_mut().cast(),
            log: Some(log_for_plugin),
            get_extension: Some(no_host_extension),
            ..Default::default()
        };
        let mut raw = ptr::null_mut();
        // SAFETY: the arguments are live, and the context lasts as long as the instance.
        unsafe { ask!(instance, thread::current(), init(&services, 0, &mut raw)) }?;
        instance.raw = raw;
        Ok(instance)
    }

    /// Fails if the plugin may no longer be called.
    #[inline(always)]
    pub fn usable(&self) -> Result<()> {
        if self.door.state() == State::Open { Ok(()) } else { Err(self.why_not()) }
    }

    #[cold]
    fn why_not(&self) -> Error {
        let name = &self.name;
        match self.door.state() {
            State::Forked => forked(name),
            State::Exiting => exiting(name),
            State::Open | State::ShutDown => error!(UNINITIALIZED, "{name}: it has been shut down"),
        }
    }

    #[inline(always)]
    pub fn check(
        &self,
        thread: &Thread,
        slot: &'static str,
        call: impl FnOnce(*mut abi::Error) -> Status,
    ) -> Result<()> {
        let mut error = abi::Error {
            capacity: MESSAGE_SIZE as u32,
            message: thread.message.get().cast(),
            ..Default::default()
        };
        match call(&mut error) {
            status::OK => Ok(()),
            failure => Err(self.failure(thread, slot, failure, error.vendor_code)),
        }
    }

    #[cold]
    fn failure(&self, thread: &Thread, slot: &str, given: Status, vendor_code: i64) -> Error {
        // SAFETY: the buffer is this thread's, and the plugin has returned.
        let buffer = unsafe { &mut *thread.message.get() };
        let said = Text::new(&buffer[..]);
        buffer.fill(0);
        // The runtime's own statuses are not a plugin's to give.
        let known = status::name(given).filter(|_| given < status::UNINITIALIZED);
        let (status, cause) = match (known, said.as_str()) {
            (Some(name), "") => (given, name.to_owned()),
            (Some(_), said) => (given, said.to_owned()),
            (None, "") => (status::FAILED, format!("unknown status {given}")),
            (None, said) => (status::FAILED, format!("unknown status {given}: {said}")),
        };
        Error::new(status, vendor_code, format_args!("{}: {slot}: {cause}", self.name))
    }

    /// Fails if `what`, which came with this minor version, is later than the agreed one.
    pub fn needs_minor(&self, minor: u16, what: &str) -> Result<()> {
        let (name, agreed) = (&self.name, self.agreed);
        if agreed.minor >= minor {
            return Ok(());
        }
        let needed = Version::new(agreed.major, minor);
        Err(error!(UNSUPPORTED, "{name}: {what} needs ABI {needed}; the plugin serves {agreed}"))
    }

    #[cold]
    pub fn lacks(&self, slot: &str) -> Error {
        error!(UNSUPPORTED, "{}: it serves ABI {}, and has no {slot}", self.name, self.agreed)
    }

    /// The error for an answer that the ABI does not allow.
    #[cold]
    pub fn lied(&self, slot: &str, gave: impl std::fmt::Display) -> Error {
        error!(FAILED, "{}: {slot} succeeded but gave {gave}", self.name)
    }

    /// The plugin's table for an extension.
    pub fn extension(&self, name: &CStr) -> Result<*const c_void> {
        let get = self.table.get_extension.ok_or_else(|| self.lacks("get_extension"))?;
        // SAFETY: the instance is live and the name is terminated.
        let table = unsafe { get(self.raw, name.as_ptr()) };
        if table.is_null() {
            return Err(error!(UNSUPPORTED, "{}: it has no extension {name:?}", self.name));
        }
        Ok(table)
    }
}

pub fn exiting(name: &Text) -> Error {
    error!(UNINITIALIZED, "{name}: the process is exiting")
}

pub fn forked(name: &Text) -> Error {
    error!(FORKED, "{name}: its driver was started before this process was forked")
}

unsafe extern "C" fn log_for_plugin(context: *mut c_void, level: u32, message: *const c_char) {
    if log::shows(level) && !message.is_null() {
        // SAFETY: the context is the instance's name, and the ABI has the message terminated.
        let (name, message) = unsafe { (&*context.cast::<Text>(), CStr::from_ptr(message)) };
        log::write(level, format_args!("{name}: {}", message.to_string_lossy()));
    }
}

extern "C" fn no_host_extension(_context: *mut c_void, _name: *const c_char) -> *const c_void {
    ptr::null()
}
