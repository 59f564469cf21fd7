//! The CUDA plugin's `current-device/1`, with which a construct switches the thread's context once
//! and not for each of its calls.

use std::ffi::c_void;
use std::ptr::{self, null_mut};

use tenon_abi::{Error, Status, status};
use tenon_capi_client::Device;
use tenon_capi_sys as sys;

use crate::exit;

type Call = unsafe extern "C" fn(device: *mut c_void, error: *mut Error) -> Status;

#[repr(C)]
struct Table {
    size: u32,
    reserved: u32,
    enter: Option<Call>,
    leave: Option<Call>,
}

#[derive(Debug)]
pub struct Context {
    enter: Call,
    leave: Call,
    /// The plugin's own handle of the device.
    device: usize,
}

impl Context {
    /// Gives nothing if the device's plugin has no such extension.
    pub fn of(device: Device) -> Option<Self> {
        let (mut table, mut handle) = (ptr::null(), null_mut());
        let name = c"current-device/1".as_ptr();
        // SAFETY: the outputs are writable. A table of that name starts with its size.
        let table = unsafe {
            let found =
                sys::tenon_device_extension(device.0, name, &mut table, &mut handle, null_mut());
            let is_whole =
                found == status::OK && *table.cast::<u32>() as usize >= size_of::<Table>();
            is_whole.then(|| &*table.cast::<Table>())?
        };
        Some(Self { enter: table.enter?, leave: table.leave?, device: handle as usize })
    }

    /// Makes the context current, and says whether it has. If not, each call does so for itself.
    ///
    /// # Safety
    /// The process has not been forked since the plugin started.
    #[inline]
    pub unsafe fn enter(&self) -> bool {
        // SAFETY: so the plugin runs until exit begins.
        exit::unless_begun(|| unsafe { (self.enter)(self.device as _, null_mut()) })
            == Some(status::OK)
    }

    /// # Safety
    /// As for [`enter`](Self::enter), which this thread has done.
    #[inline]
    pub unsafe fn leave(&self) {
        // SAFETY: as in `enter`.
        exit::unless_begun(|| unsafe { (self.leave)(self.device as _, null_mut()) });
    }
}
