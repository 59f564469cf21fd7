//! The `host-callback/1` extension.

use core::ffi::{CStr, c_void};

use crate::{Device, Error, Status, Stream};

/// The name under which a plugin's `get_extension` gives [`HostCallback`].
pub const HOST_CALLBACK: &CStr = c"host-callback/1";

/// A function that runs on the host in a stream's order. It calls neither the plugin nor its
/// driver, and waits for no other work: a driver may run the callbacks of all streams in turn.
pub type HostFn = unsafe extern "C" fn(data: *mut c_void);

/// The table of the `host-callback/1` extension, which calls a function in a stream's order.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct HostCallback {
    /// The size of this struct in bytes.
    pub size: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
    /// Has `function(data)` called once, after the stream's earlier work and before its later work
    /// (CALLBACK-01). It counts as work until it returns (CALLBACK-02). It may run on any thread,
    /// also inside this call or one that waits. The stream is never null.
    ///
    /// On a lost device it may never run, and it does not start once a call has given
    /// `DEVICE_LOST`. A failure queues nothing and leaves the stream usable. Any thread.
    // `abi_stable` cannot describe a function that takes a function. Only the size is needed.
    #[cfg_attr(feature = "unstable-layouts", sabi(unsafe_opaque_field))]
    pub callback_enqueue: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            function: HostFn,
            data: *mut c_void,
            error: *mut Error,
        ) -> Status,
    >,
}
