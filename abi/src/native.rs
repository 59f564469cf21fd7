//! The `native-handles/1` extension: the vendor's own objects behind Tenon's.
//!
//! It is not part of the core, so no fingerprint covers it.

use core::ffi::CStr;

use crate::{Device, Error, Status, Stream};

/// The name under which `get_extension` gives [`NativeHandles`].
pub const NATIVE_HANDLES: &CStr = c"native-handles/1";

/// The CUDA driver API: a `CUdevice`, a `CUcontext`, `CUstream`s and `CUdeviceptr`s.
pub const NATIVE_CUDA: u32 = 1;
/// HIP: a device number, no context, `hipStream_t`s and device pointers.
pub const NATIVE_HIP: u32 = 2;
/// OpenCL: a `cl_device_id`, a `cl_context`, `cl_command_queue`s and SVM pointers.
pub const NATIVE_OPENCL: u32 = 3;

/// The table of the `native-handles/1` extension.
///
/// A plugin that offers it promises that its addresses are the vendor's pointers. The plugin still
/// owns every handle: the application may use one, but must not destroy it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct NativeHandles {
    /// The size of this struct in bytes.
    pub size: u32,
    /// One of `NATIVE_*`, which says what the handles are.
    pub api: u32,
    /// Gives the vendor's device and its context, or 0 where the API has none. They last until
    /// `device_close`.
    ///
    /// A failure changes nothing. Any thread.
    pub device_handles: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            native_device: *mut u64,
            native_context: *mut u64,
            error: *mut Error,
        ) -> Status,
    >,
    /// Gives the vendor's stream, for as long as the lease lasts. What the application queues on it
    /// runs in order with the stream's work, and `stream_sync` and `event_record` cover it.
    /// `stream_query` and the pool may overlook it until one of those has been called, so call one
    /// before `stream_release`.
    ///
    /// A failure changes nothing. Any thread.
    pub stream_handle: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            native_stream: *mut u64,
            error: *mut Error,
        ) -> Status,
    >,
}
