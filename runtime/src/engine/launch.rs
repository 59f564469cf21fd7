//! Launches. A steady one allocates nothing, takes no lock and writes nothing that threads share.

use std::ptr;

use tenon_abi::LaunchDesc;

use super::call::{Call, call_device};
use super::device::OpenDevice;
use super::handles::{Handle, Kind};
use super::module::{Kernel, unload};
use super::stream::destination::Destination;
use super::thread;
use super::tools::{Activity, ActivityKind};
use crate::Result;
use crate::error::error;

/// # Safety
///
/// `desc.args` is null or readable for its size. The kernel is sound with these arguments, and it
/// and the memory that they point to last until the work has finished.
#[inline]
pub unsafe fn launch(kernel: Handle, stream: Handle, desc: &LaunchDesc) -> Result<()> {
    let call = Call::begin_work(thread::current(), kernel, Kind::Kernel)?;
    // SAFETY: the caller's promises are passed on.
    unsafe { launch_in(&call, stream, desc) }
}

/// # Safety
///
/// As for [`launch`], and `call` began with a kernel's handle.
#[inline(always)]
pub(super) unsafe fn launch_in(call: &Call, stream: Handle, desc: &LaunchDesc) -> Result<()> {
    // SAFETY: the caller vouches for the call.
    let kernel = unsafe { Kernel::of(call) };
    let (open, on) = (call.open_device()?, Destination::new(call, stream)?);
    if desc.args.is_null() && desc.args_size != 0 {
        return Err(error!(INVALID_ARGUMENT, "the {} bytes of arguments are null", desc.args_size));
    }
    // The plugin refuses arguments of the wrong size.
    if !kernel.pointers.is_empty() && desc.args_size == kernel.args_size {
        // SAFETY: the arguments are readable for the kernel's size.
        unsafe { check_pointers(call, open, kernel, desc.args.cast()) }?;
    }
    on.before_long_work(call, kernel.tracked);
    call.observe(
        |device| Activity {
            stream,
            name: Some(&kernel.name),
            module: kernel.module,
            launch: Some(desc),
            ..device.activity(ActivityKind::Launch)
        },
        // SAFETY: the handles are checked; the caller vouches for the rest.
        || unsafe { call_device!(call, open, launch(on.raw, kernel.raw, ptr::from_ref(desc))) },
    )?;
    on.queued(call, kernel.tracked);
    if stream == Handle::NULL {
        // The kernel has ended, and may have been the last work of a retired module.
        call.hazard.release_module();
        unload::collect(call, open);
    }
    Ok(())
}

/// # Safety
///
/// `args` is readable for the kernel's `args_size`.
unsafe fn check_pointers(
    call: &Call,
    open: &OpenDevice,
    kernel: &Kernel,
    args: *const u8,
) -> Result<()> {
    for &offset in &kernel.pointers {
        // SAFETY: opening the kernel checked that each pointer lies within its arguments.
        let address = unsafe { args.add(offset as usize).cast::<u64>().read_unaligned() };
        if address != 0 && !open.ranges.is_valid_argument(&call.thread.ranges, address) {
            return Err(error!(
                INVALID_ARGUMENT,
                "{}: the argument at offset {offset}, {address:#x}, is in no memory of this device",
                kernel.name
            ));
        }
    }
    Ok(())
}
