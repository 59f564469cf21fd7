//! Starting and stopping the runtime.

use core::ffi::c_char;

use tenon_abi::{Error, Status};

use crate::PluginInfo;

unsafe extern "C" {
    /// Gives the version that this library provides. Either pointer may be null. Needs no init.
    pub fn tenon_version(major: *mut u16, minor: *mut u16);

    /// Gives a status's name in static storage, such as "POOL_EXHAUSTED", or "UNKNOWN". Needs no
    /// init.
    pub fn tenon_status_name(status: Status) -> *const c_char;

    /// Starts the runtime for a caller that targets version `major.minor`, or counts one more
    /// user of it. It reads manifests and policy, and loads no plugin.
    ///
    /// A version that this library does not provide gives `VERSION_MISMATCH`, and a policy that
    /// cannot be read `BAD_POLICY`. A failure is not counted.
    pub fn tenon_init(major: u16, minor: u16, error: *mut Error) -> Status;

    /// Balances one `tenon_init`. The last waits for queued work, frees everything on every device
    /// and shuts the plugins down. Programs and subscribers stay.
    ///
    /// One too many gives `UNINITIALIZED`. The last gives `WOULD_BLOCK` if it is made from inside
    /// another call, or if another thread stays in a call for 2 s while work runs. It is still
    /// counted then: that plugin is left running, and the next last shutdown tries again. A
    /// plugin's failure to close a device is returned too. In a forked child it does not wait for
    /// the parent's work.
    pub fn tenon_shutdown(error: *mut Error) -> Status;

    /// Gives the number of files on the search path, accepted or not. It loads none.
    pub fn tenon_plugin_count(count: *mut u32, error: *mut Error) -> Status;

    /// Describes a file on the search path, without loading it. Set `info->size` first.
    pub fn tenon_plugin_describe(index: u32, info: *mut PluginInfo, error: *mut Error) -> Status;
}
