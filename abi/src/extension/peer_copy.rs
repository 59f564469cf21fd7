//! The `peer-copy/1` extension.

use core::ffi::CStr;

use crate::{Device, Error, Status, Stream};

/// The name under which a plugin's `get_extension` gives [`PeerCopy`].
pub const PEER_COPY: &CStr = c"peer-copy/1";

/// The table of the `peer-copy/1` extension, which copies between the devices of one instance.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct PeerCopy {
    /// The size of this struct in bytes.
    pub size: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
    /// Copies from memory or a global of one open device to that of another, which may have the same
    /// index (PEER-01). `device` is either of the two, and owns `stream`. The copy is work on that
    /// stream, and has no order with any other (PEER-02). A length of 0 succeeds whatever the
    /// addresses are.
    ///
    /// `DEVICE_LOST` speaks only of `device`: if the other is lost, the status is `FAILED`. A
    /// failure queues nothing and leaves the stream usable. Any thread.
    pub copy_peer: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            to_device: *mut Device,
            to: u64,
            from_device: *mut Device,
            from: u64,
            length: u64,
            error: *mut Error,
        ) -> Status,
    >,
}
