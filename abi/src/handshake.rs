//! The bootstrap, which is the same in every major version.

use crate::{Plugin, Status};

/// The major version of this ABI. Different majors have only the bootstrap in common.
pub const ABI_MAJOR: u16 = 1;
/// The newest minor version described here.
pub const ABI_MINOR: u16 = 2;

/// The owner of the ELF note that holds a plugin's manifest.
pub const NOTE_OWNER: &str = "Tenon";
/// The type of the ELF note that holds a plugin's manifest.
pub const NOTE_TYPE: u32 = 1;
/// The most bytes that a manifest may have.
pub const MANIFEST_MAX_SIZE: u32 = 16384;
/// The name of the one symbol that a plugin exports.
pub const ENTRY_POINT: &str = "tenon_plugin_register";

/// The host's offer in the handshake.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct Host {
    /// The size of this struct in bytes.
    pub size: u32,
    /// The major version that the host offers.
    pub abi_major: u16,
    /// The highest minor version that the host offers.
    pub abi_minor: u16,
}

/// The type of `tenon_plugin_register`, the one symbol that a plugin exports.
///
/// The host zeroes `*plugin` and puts its capacity in `size`. The plugin writes no further, and
/// sets `size` to the bytes it filled and `abi_minor` to the lower of the two minors. It refuses
/// another major, a minor below its `abi-min`, or a capacity too small for that minor, with
/// `VERSION_MISMATCH` (VER-03). It keeps neither pointer, starts no thread and calls no driver
/// (LOAD-01). Any thread, any number of times.
pub type RegisterFn = unsafe extern "C" fn(host: *const Host, plugin: *mut Plugin) -> Status;
