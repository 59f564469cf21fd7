//! A plugin instance, and what the host gives it.

use core::ffi::{c_char, c_void};

/// One initialised copy of a plugin, which holds all of its state. Opaque to the host.
#[repr(C)]
#[derive(Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct Instance {
    _opaque: [u8; 0],
}

/// A log message about a failure that no call can report.
pub const LOG_ERROR: u32 = 1;
/// A log message about something that works, but not as it should.
pub const LOG_WARN: u32 = 2;
/// A log message about a choice that the plugin made.
pub const LOG_INFO: u32 = 3;
/// A log message for the plugin's author.
pub const LOG_DEBUG: u32 = 4;

/// What the host does for an instance.
///
/// The struct lasts only for the call to `init`, so copy it. `context` and the functions last until
/// `shutdown` returns, or until `init` fails. Only the first three fields are always there: a slot
/// that is null or lies past `size` is absent (VER-02).
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct Services {
    /// The size of this struct in bytes.
    pub size: u32,
    /// The major version agreed in the handshake.
    pub abi_major: u16,
    /// The minor version agreed in the handshake.
    pub abi_minor: u16,
    /// The first argument of each function below.
    pub context: *mut c_void,
    /// Logs one line of NUL-terminated UTF-8 at a `LOG_*` level. The host keeps no pointer and
    /// does not call back into the plugin. Any thread.
    pub log: Option<unsafe extern "C" fn(context: *mut c_void, level: u32, message: *const c_char)>,
    /// Gives the table of the host extension called `name/revision`, or null. The host owns the
    /// table, which lasts as long as `context`. Any thread.
    pub get_extension:
        Option<unsafe extern "C" fn(context: *mut c_void, name: *const c_char) -> *const c_void>,
}

/// No vendor driver lies beneath this plugin. The host leaves it working during exit, and it must
/// work in the child of a `fork` that happened while it was idle.
pub const PLATFORM_DRIVERLESS: u32 = 1;

/// What an instance found. The same for the instance's whole life.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct PlatformInfo {
    /// In: the capacity in bytes. Out: the bytes filled.
    pub size: u32,
    /// `PLATFORM_*` bits. The host ignores those that it does not know.
    pub flags: u32,
    /// The driver's name and version as a person would report them: NUL-terminated UTF-8.
    pub driver: [c_char; 256],
}
