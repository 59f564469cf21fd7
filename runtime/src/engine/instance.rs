//! A plugin's instance, and the only way to call it: through a check of what it answers.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, ptr};

use tenon_abi::extension::FOREIGN_RANGES;
use tenon_abi::{self as abi, Extension, Status, Version, status};

use tenon_loader::trace::{Arguments, Record, Slot};

use super::Text;
use super::log::{self, log};
use super::memory::FOREIGN_RANGES_TABLE;
use super::process::history::History;
use super::state::{AtomicState, State};
use super::sync::Arc;
use super::thread::{self, MESSAGE_SIZE, Thread};
use crate::error::error;
use crate::{Error, Result};

pub struct Instance {
    pub table: abi::Plugin,
    pub raw: *mut abi::Instance,
    pub state: AtomicState,
    /// The ABI version agreed with the plugin.
    pub agreed: Version,
    /// Shared, so that its address can be the plugin's context before `self` has one.
    pub name: Arc<Text>,
    pub history: &'static History,
    /// How many `ExitGuard`s there are. Each stands for memory that Rust code has a reference to.
    pub exit_guards: AtomicUsize,
}

// SAFETY: the ABI lets any thread use an instance.
unsafe impl Send for Instance {}
// SAFETY: as for `Send`.
unsafe impl Sync for Instance {}

/// Calls `slot(...)` of the plugin's table, or `table.slot(...)` of an extension's. It adds the
/// `error` argument, gives a `Result`, and needs `unsafe`.
macro_rules! call_slot {
    ($instance:expr, $thread:expr, $slot:ident($($argument:expr),*)) => {{
        let table = &$instance.table;
        $crate::engine::instance::call_slot!($instance, $thread, table.$slot($($argument),*))
    }};
    ($instance:expr, $thread:expr, $table:ident.$slot:ident($($argument:expr),*)) => {
        match $table.$slot {
            Some(slot) => $instance.call($thread, stringify!($slot), slot, ($($argument,)*)),
            None => Err($instance.lacks(stringify!($slot))),
        }
    };
}
pub(super) use call_slot;

impl Instance {
    /// Initialises a plugin, whose handshake filled `table`.
    pub fn init(table: abi::Plugin, name: Text, history: &'static History) -> Result<Arc<Self>> {
        let mut instance = Self {
            table,
            raw: ptr::null_mut(),
            state: AtomicState::default(),
            agreed: Version::new(table.abi_major, table.abi_minor),
            name: Arc::new(name),
            history,
            exit_guards: AtomicUsize::new(0),
        };
        let services = abi::Services {
            abi_major: table.abi_major,
            abi_minor: table.abi_minor,
            context: instance.context(),
            log: Some(log_for_plugin),
            get_extension: Some(host_extension),
            ..Default::default()
        };
        let (thread, mut raw) = (thread::current(), ptr::null_mut());
        // SAFETY: the arguments are live, and the context lasts as long as the instance.
        unsafe { call_slot!(instance, thread, init(&raw const services, 0, &raw mut raw)) }?;
        instance.raw = raw;
        Ok(Arc::new(instance))
    }

    /// Its devices are closed, and no other call is using it.
    pub fn shut_down(&self) {
        // SAFETY: the instance is live, and this is its last use.
        if let Err(error) = unsafe { call_slot!(self, thread::current(), shutdown(self.raw)) } {
            log!(LOG_ERROR, "{error}");
        }
    }

    /// What the plugin passes back to the host's services.
    pub fn context(&self) -> *mut c_void {
        Arc::as_ptr(&self.name).cast_mut().cast()
    }

    /// Fails if the plugin may no longer be called.
    pub fn check_usable(&self) -> Result<()> {
        let name = &self.name;
        match self.state.get() {
            State::Running | State::Inherited => Ok(()),
            State::Forked => Err(forked(name, self.history)),
            State::Exiting => Err(exiting(name)),
            State::ShutDown => Err(error!(UNINITIALIZED, "{name}: it has been shut down")),
        }
    }

    /// As `check_usable`. In a forked child, this is what makes an inherited instance run again.
    #[inline(always)]
    pub fn begin_use(&self) -> Result<()> {
        if self.state.get() == State::Running { Ok(()) } else { self.resume() }
    }

    #[cold]
    fn resume(&self) -> Result<()> {
        self.state.change(State::Inherited, State::Running);
        self.check_usable()
    }

    /// # Safety
    ///
    /// The arguments are as the slot demands.
    #[inline(always)]
    pub unsafe fn call<S: Slot<Arguments: Arguments>>(
        &self,
        thread: &Thread,
        name: &'static str,
        slot: S,
        arguments: S::Arguments,
    ) -> Result<()> {
        let mut error = abi::Error {
            capacity: MESSAGE_SIZE as u32,
            message: thread.message.get().cast(),
            ..Default::default()
        };
        // SAFETY: the caller vouches for the arguments.
        let status = unsafe {
            match log::traces_calls() {
                false => slot.call(arguments, &mut error),
                // A copy, so that the arguments are stored in memory only on this path.
                true => self.call_and_print(name, slot, &{ arguments }, &mut error),
            }
        };
        match status {
            status::OK => Ok(()),
            failure => Err(self.failure(thread, name, failure, error.vendor_code)),
        }
    }

    /// # Safety
    ///
    /// As for `call`.
    #[cold]
    #[inline(never)]
    unsafe fn call_and_print<S: Slot<Arguments: Arguments>>(
        &self,
        name: &str,
        slot: S,
        &arguments: &S::Arguments,
        error: *mut abi::Error,
    ) -> Status {
        // SAFETY: the caller vouches for the arguments, whose outputs outlast the call.
        unsafe {
            let mut record = Record::new(name, arguments);
            let status = slot.call(arguments, error);
            record.finish(status);
            log::write_line("call", format_args!("{}: {record}", self.name));
            status
        }
    }

    #[cold]
    fn failure(&self, thread: &Thread, slot: &str, given: Status, vendor_code: i64) -> Error {
        // SAFETY: the buffer is this thread's, and the plugin has returned.
        let buffer = unsafe { &mut *thread.message.get() };
        let length = buffer.iter().position(|&byte| byte == 0).unwrap_or(MESSAGE_SIZE);
        let (name, said) = (&self.name, Lossy(&buffer[..length]));
        let error = |status, cause: fmt::Arguments<'_>| {
            Error::new(status, vendor_code, format_args!("{name}: {slot}: {cause}"))
        };
        // A plugin may not give the statuses that are the runtime's own.
        let error = match (status::name(given).filter(|_| given < status::UNINITIALIZED), length) {
            (Some(status), 0) => error(given, format_args!("{status}")),
            (Some(_), _) => error(given, format_args!("{said}")),
            (None, 0) => error(status::FAILED, format_args!("unknown status {given}")),
            (None, _) => error(status::FAILED, format_args!("unknown status {given}: {said}")),
        };
        buffer.fill(0);
        error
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
    pub fn invalid_output(&self, slot: &str, gave: impl fmt::Display) -> Error {
        error!(FAILED, "{}: {slot} succeeded but gave {gave}", self.name)
    }

    /// The plugin's table for an extension, or null.
    pub fn extension(&self, name: &CStr) -> *const c_void {
        // SAFETY: the instance is live and the name is terminated.
        self.table.get_extension.map_or(ptr::null(), |get| unsafe { get(self.raw, name.as_ptr()) })
    }

    #[cold]
    pub fn lacks_extension(&self, name: &CStr) -> Error {
        error!(UNSUPPORTED, "{}: it has no extension {name:?}", self.name)
    }

    /// The table of a standard extension, if the plugin offers it.
    pub fn offered<T: Extension>(&self) -> Result<Option<T>> {
        let (name, table) = (T::NAME, self.extension(T::NAME));
        if table.is_null() {
            return Ok(None);
        }
        let invalid = |flaw: fmt::Arguments<'_>| {
            self.invalid_output("get_extension", format_args!("a table for {name:?} that {flaw}"))
        };
        // SAFETY: the extension of this name has a table of this type.
        let table = unsafe { T::read_from(table.cast()) };
        let table = table.ok_or_else(|| invalid(format_args!("is too short")))?;
        table.first_missing().map_or(Ok(()), |slot| Err(invalid(format_args!("lacks {slot}"))))?;
        Ok(Some(table))
    }

    /// As `offered`, for something that the runtime cannot do without the extension.
    pub fn required<T: Extension>(&self, what: &str) -> Result<T> {
        let (plugin, name) = (&self.name, T::NAME);
        let lacks = || error!(UNSUPPORTED, "{plugin}: {what} needs the extension {name:?}");
        self.offered()?.ok_or_else(lacks)
    }
}

/// Shows bytes as text, as `String::from_utf8_lossy` does, without allocating.
struct Lossy<'a>(&'a [u8]);

impl fmt::Display for Lossy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.utf8_chunks().try_for_each(|chunk| {
            let replacement = if chunk.invalid().is_empty() { "" } else { "\u{fffd}" };
            write!(f, "{}{replacement}", chunk.valid())
        })
    }
}

pub fn exiting(name: &Text) -> Error {
    error!(UNINITIALIZED, "{name}: the process is exiting")
}

pub fn forked(name: &Text, history: &History) -> Error {
    match history.has_driver.load(Ordering::Relaxed) {
        true => error!(FORKED, "{name}: its driver was started before this process was forked"),
        false => error!(FORKED, "{name}: another thread was using it when this process was forked"),
    }
}

unsafe extern "C" fn log_for_plugin(context: *mut c_void, level: u32, message: *const c_char) {
    if log::shows(level) && !message.is_null() {
        // SAFETY: the context is the instance's name, and the ABI has the message terminated.
        let (name, message) = unsafe { (&*context.cast::<Text>(), CStr::from_ptr(message)) };
        log::write(level, format_args!("{name}: {}", Lossy(message.to_bytes())));
    }
}

unsafe extern "C" fn host_extension(_context: *mut c_void, name: *const c_char) -> *const c_void {
    // SAFETY: the ABI has the name terminated.
    let is_known = !name.is_null() && unsafe { CStr::from_ptr(name) } == FOREIGN_RANGES;
    if is_known { (&raw const FOREIGN_RANGES_TABLE).cast() } else { ptr::null() }
}
