//! Foreign ranges: device memory that the runtime did not allocate, and is told of by an
//! application or by a plugin's own extension.

use std::ffi::c_void;
use std::ptr;

use tenon_abi::extension::ForeignRanges;
use tenon_abi::{self as abi, CAP_FOREIGN_RANGES, Status, status};

use super::activity;
use super::host::add_range;
use super::ranges::{MEMORY_FOREIGN, Range};
use crate::Result;
use crate::engine::call::Call;
use crate::engine::device::Device;
use crate::engine::handles::{Handle, Kind};
use crate::engine::{platform, tools};
use crate::error::error;

/// # Safety
///
/// The range is memory of this device until it is removed or the device closes.
pub unsafe fn add_foreign(device: Handle, address: u64, length: u64) -> Result<()> {
    let call = Call::begin(device, Kind::Device)?;
    let device = call.device();
    if !device.has_capability(CAP_FOREIGN_RANGES) {
        let name = &device.instance.name;
        return Err(error!(UNSUPPORTED, "{name}: it takes no memory that it did not allocate"));
    }
    let range = Range::new(address, length, MEMORY_FOREIGN);
    let is_device_memory = |old: &Range| !old.is_on_host() || device.takes_host_pointers();
    add_range(&call, call.open_device()?, range, is_device_memory)?;
    tools::began(|| activity(device, range));
    Ok(())
}

/// # Safety
///
/// No unfinished work, and no other thread, uses the range.
pub unsafe fn remove_foreign(device: Handle, address: u64) -> Result<()> {
    let Some(call) = Call::begin_release(device, Kind::Device)? else { return Ok(()) };
    let range = (call.open_device()?.ranges.remove(address, |kind| kind == MEMORY_FOREIGN))
        .ok_or_else(|| error!(INVALID_HANDLE, "no foreign range starts at {address:#x}"))?;
    tools::ended(|| activity(call.device(), range));
    Ok(())
}

/// What a plugin gets from the host's `get_extension`.
pub static FOREIGN_RANGES_TABLE: ForeignRanges = ForeignRanges {
    size: size_of::<ForeignRanges>() as u32,
    reserved: 0,
    range_add: Some(range_add),
    range_remove: Some(range_remove),
};

unsafe extern "C" fn range_add(
    context: *mut c_void,
    device: *mut abi::Device,
    address: u64,
    length: u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the plugin vouches for the range and for `error`.
    unsafe {
        let result = handle_of(context, device).and_then(|it| add_foreign(it, address, length));
        result.map_or_else(|failure| failure.write_to(error), |()| status::OK)
    }
}

unsafe extern "C" fn range_remove(
    context: *mut c_void,
    device: *mut abi::Device,
    address: u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the plugin vouches for the range and for `error`.
    unsafe {
        let result = handle_of(context, device).and_then(|it| remove_foreign(it, address));
        // The plugin ABI has no `INVALID_HANDLE`.
        let result = result.map_err(|cause| error!(INVALID_ARGUMENT, "{cause}"));
        result.map_or_else(|failure| failure.write_to(error), |()| status::OK)
    }
}

/// Our handle of a device that a plugin names by its own.
fn handle_of(context: *mut c_void, raw: *mut abi::Device) -> Result<Handle> {
    let is_it = |device: &&Device| device.open.get().is_some_and(|open| ptr::eq(open.raw, raw));
    (platform::all().find(|platform| platform.instance.context() == context))
        .and_then(|platform| platform.devices.iter().find(is_it).map(Device::handle))
        .ok_or_else(|| error!(INVALID_ARGUMENT, "{raw:p} is no open device of this plugin"))
}
