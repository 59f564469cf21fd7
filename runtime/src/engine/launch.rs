//! Launches. This path allocates nothing, takes no lock and writes nothing that threads share.

use tenon_abi::LaunchDesc;

use super::call::{Call, ask_device};
use super::device::Opened;
use super::handles::{Handle, Kind};
use super::module::Kernel;
use super::tools::{Activity, ActivityKind};
use crate::Result;
use crate::error::error;

/// # Safety
///
/// `desc.args` is null or readable for its size. The kernel is sound with these arguments, and it
/// and the memory that they point to last until the work has finished.
#[inline]
pub unsafe fn launch(kernel: Handle, stream: Handle, desc: &LaunchDesc) -> Result<()> {
    // SAFETY: the caller's promises are passed on.
    unsafe { launch_in(&Call::begin(kernel, Kind::Kernel)?, stream, desc) }
}

/// # Safety
///
/// As for [`launch`], and `call` began with a kernel's handle.
#[inline(always)]
pub(super) unsafe fn launch_in(call: &Call, stream: Handle, desc: &LaunchDesc) -> Result<()> {
    // SAFETY: a kernel's slot points to its record, which lives until it is closed.
    let kernel = unsafe { &*call.target::<Kernel>() };
    let (opened, raw) = (call.opened()?, call.stream(stream)?);
    if desc.args.is_null() && desc.args_size != 0 {
        return Err(error!(INVALID_ARGUMENT, "the {} bytes of arguments are null", desc.args_size));
    }
    // Arguments of the wrong size are the plugin's to refuse.
    if !kernel.pointers.is_empty() && desc.args_size == kernel.args_size {
        // SAFETY: the arguments are readable for the kernel's size.
        unsafe { check_pointers(call, opened, kernel, desc.args.cast()) }?;
    }
    call.observe(
        |device| Activity {
            stream,
            name: Some(&kernel.name),
            module: kernel.module,
            launch: Some(desc),
            ..device.activity(ActivityKind::Launch)
        },
        // SAFETY: the handles are checked; the caller vouches for the rest.
        || unsafe { ask_device!(call, opened, launch(raw, kernel.raw, desc)) },
    )
}

/// # Safety
///
/// `args` is readable for the kernel's `args_size`.
unsafe fn check_pointers(
    call: &Call,
    opened: &Opened,
    kernel: &Kernel,
    args: *const u8,
) -> Result<()> {
    for &offset in &kernel.pointers {
        // SAFETY: opening the kernel checked that each pointer lies within its arguments.
        let address = unsafe { args.add(offset as usize).cast::<u64>().read_unaligned() };
        if address != 0 && !opened.ranges.reaches(&call.thread.ranges, address) {
            return Err(error!(
                INVALID_ARGUMENT,
                "{}: the argument at offset {offset}, {address:#x}, is in no memory of this device",
                kernel.name
            ));
        }
    }
    Ok(())
}
