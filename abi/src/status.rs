//! What a call returns. A status that the caller does not know is a failure.

use core::ffi::c_char;

/// The result of a call: `OK`, or the kind of failure. An unknown value is a failure.
pub type Status = i32;

/// The call succeeded.
pub const OK: Status = 0;
/// A failure that has no status of its own: a driver's error, or a bug in the plugin.
pub const FAILED: Status = 1;
/// An argument makes no sense: an index out of range, a struct shorter than in 1.0, a wrong
/// description of a kernel.
pub const INVALID_ARGUMENT: Status = 2;
/// An unknown flag or kind, or something that this device or ABI version cannot do.
pub const UNSUPPORTED: Status = 3;
/// The memory is not to be had. The device stays usable.
pub const OUT_OF_MEMORY: Status = 4;
/// Nothing has that name.
pub const NOT_FOUND: Status = 5;
/// The two sides have no version in common.
pub const VERSION_MISMATCH: Status = 6;
/// The vendor's driver is not installed.
pub const NO_DRIVER: Status = 7;
/// The driver works and has no device.
pub const NO_DEVICE: Status = 8;
/// The driver is installed, but is too old, a link stub, or broken.
pub const BAD_DRIVER: Status = 9;
/// The bytes are empty, truncated, or in no format that the plugin loads.
pub const INVALID_IMAGE: Status = 10;
/// The image is sound, but for another architecture. The message names both.
pub const WRONG_ARCHITECTURE: Status = 11;
/// The grid, block, shared size or argument size was refused. Nothing ran.
pub const INVALID_LAUNCH: Status = 12;
/// As many stream leases are out as the pool's limit allows.
pub const POOL_EXHAUSTED: Status = 13;
/// The call would have had to wait, and was told not to.
pub const WOULD_BLOCK: Status = 14;
/// The device has faulted, and its unfinished work has stopped. All later work on it fails;
/// releasing its objects still returns.
pub const DEVICE_LOST: Status = 15;

/// From the runtime only: it is not initialised, or the process is exiting.
pub const UNINITIALIZED: Status = 100;
/// From the runtime only: the driver was started in the parent of this process.
pub const FORKED: Status = 101;
/// From the runtime only: the handle is stale, of another kind, or belongs to another device.
pub const INVALID_HANDLE: Status = 102;
/// From the runtime only: the plugin was refused by the gate, the loader or the handshake.
pub const PLUGIN_REFUSED: Status = 103;
/// From the runtime only: a policy file cannot be read or parsed.
pub const BAD_POLICY: Status = 104;

/// Why a call failed. The caller owns it and its buffer, and may pass null instead.
///
/// The callee writes to it only when it fails, and changes only `vendor_code` and the buffer.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct Error {
    /// The size of this struct in bytes.
    pub size: u32,
    /// The bytes available at `message`. May be 0.
    pub capacity: u32,
    /// Receives UTF-8 text, cut to fit and ended by a NUL. May be null when `capacity` is 0.
    pub message: *mut c_char,
    /// Receives the driver's own code for the failure, or 0.
    pub vendor_code: i64,
}

/// The name of a status as it is spelt here, such as `"POOL_EXHAUSTED"`.
pub const fn name(status: Status) -> Option<&'static str> {
    macro_rules! names {
        ($($name:ident)*) => {
            match status {
                $($name => Some(stringify!($name)),)*
                _ => None,
            }
        };
    }
    names! {
        OK FAILED INVALID_ARGUMENT UNSUPPORTED OUT_OF_MEMORY NOT_FOUND VERSION_MISMATCH NO_DRIVER
        NO_DEVICE BAD_DRIVER INVALID_IMAGE WRONG_ARCHITECTURE INVALID_LAUNCH POOL_EXHAUSTED
        WOULD_BLOCK DEVICE_LOST UNINITIALIZED FORKED INVALID_HANDLE PLUGIN_REFUSED BAD_POLICY
    }
}
