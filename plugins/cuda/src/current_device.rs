//! `current-device/1`, the plugin's own extension: a caller that is about to make several calls has
//! the context pushed once for all of them.

use std::cell::Cell;
use std::ffi::CStr;

use tenon_sdk::abi::{self, Status};
use tenon_sdk::{Error, Result, device_from_handle, status};

use crate::device::Gpu;

pub const NAME: &CStr = c"current-device/1";

type Slot = unsafe extern "C" fn(*mut abi::Device, *mut abi::Error) -> Status;

#[repr(C)]
pub struct Table {
    size: u32,
    reserved: u32,
    enter: Slot,
    leave: Slot,
}

pub static TABLE: Table = Table { size: size_of::<Table>() as u32, reserved: 0, enter, leave };

thread_local! {
    /// A stack of bits below a leading 1: for each `enter` that is not yet left, whether it pushed.
    static PUSHED: Cell<u64> = const { Cell::new(1) };
}

unsafe extern "C" fn enter(device: *mut abi::Device, error: *mut abi::Error) -> Status {
    let enter = |gpu: &Gpu| {
        let stack =
            PUSHED.get().checked_mul(2).ok_or_else(|| misused("enter nests at most 63 deep"))?;
        gpu.context.push().map(|pushed| PUSHED.set(stack | u64::from(pushed)))
    };
    // SAFETY: the host passes one of this plugin's devices, and its own error.
    unsafe { run(device, error, enter) }
}

unsafe extern "C" fn leave(device: *mut abi::Device, error: *mut abi::Error) -> Status {
    let leave = |gpu: &Gpu| match PUSHED.get() {
        1 => Err(misused("leave has no enter on this thread")),
        stack => {
            PUSHED.set(stack / 2);
            if stack % 2 == 1 { gpu.context.pop() } else { Ok(()) }
        }
    };
    // SAFETY: as for `enter`.
    unsafe { run(device, error, leave) }
}

unsafe fn run(
    device: *mut abi::Device,
    error: *mut abi::Error,
    call: impl FnOnce(&Gpu) -> Result<()>,
) -> Status {
    // SAFETY: the caller vouches for both pointers.
    unsafe {
        call(device_from_handle::<Gpu>(device)).map_or_else(|it| it.report(error), |()| status::OK)
    }
}

fn misused(message: &str) -> Error {
    Error::new(status::INVALID_ARGUMENT, message)
}
