//! The slots for modules, kernels and launches.

use std::ffi::{CStr, c_char, c_void};

use tenon_abi::{self as abi, Status};

use super::{fill_sized, image, null, object, pooled, sized, with_device, with_working_device};
use crate::error::known_flags;
use crate::launch::ArgsSize;
use crate::live::Kind;
use crate::open::{Described, Open};
use crate::wait::OnFailure;
use crate::{Device, Launch, Signature};

pub(super) unsafe extern "C" fn module_load<D: Device>(
    device: *mut abi::Device,
    start: *const c_void,
    length: u64,
    flags: u32,
    module: *mut *mut abi::Module,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            known_flags(flags, 0)?;
            module.write(open.keep(Kind::Module, open.device.load_module(image(start, length)?)?)?);
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn module_unload<D: Device>(
    device: *mut abi::Device,
    module: *mut abi::Module,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe { with_device(device, error, |open: &Open<D>| open.discard(Kind::Module, module)) }
}

pub(super) unsafe extern "C" fn global_find<D: Device>(
    device: *mut abi::Device,
    module: *mut abi::Module,
    name: *const c_char,
    address: *mut u64,
    length: *mut u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            let name = if name.is_null() { return Err(null("name")) } else { CStr::from_ptr(name) };
            (*address, *length) = open.device.find_global(object(module, "module")?, name)?;
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn open<D: Device>(
    device: *mut abi::Device,
    module: *mut abi::Module,
    desc: *const abi::KernelDesc,
    handle: *mut *mut abi::Kernel,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            let (desc, module) = (sized(desc)?, object(module, "module")?);
            known_flags(
                desc.flags,
                if open.agreed.minor >= 2 { abi::KERNEL_PACKED_ARGS } else { 0 },
            )?;
            let limit = open.info.max_args_size;
            let mut signature = Signature::read(&desc, limit)?;
            let args_size = if desc.flags & abi::KERNEL_PACKED_ARGS == 0 {
                ArgsSize::Exactly(signature.args_size())
            } else {
                signature.adopt_layout(|name| open.device.kernel_layout(module, name), limit)?;
                ArgsSize::AtLeast(signature.args_size())
            };
            let kernel = open.device.open_kernel(module, &signature)?;
            handle.write(open.keep(Kind::Kernel, Described { args_size, kernel })?);
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn close<D: Device>(
    device: *mut abi::Device,
    kernel: *mut abi::Kernel,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe { with_device(device, error, |open: &Open<D>| open.discard(Kind::Kernel, kernel)) }
}

pub(super) unsafe extern "C" fn info<D: Device>(
    device: *mut abi::Device,
    kernel: *mut abi::Kernel,
    shared_size: u32,
    info: *mut abi::KernelInfo,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            let Described { kernel, .. } = object(kernel, "kernel")?;
            let suggest = || open.device.suggest_block_threads(kernel, shared_size);
            let limits = open.device.kernel_info(kernel)?;
            fill_sized(info, &limits.to_abi(&open.info, shared_size, suggest)?)
        })
    }
}

pub(super) unsafe extern "C" fn launch<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    kernel: *mut abi::Kernel,
    desc: *const abi::LaunchDesc,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            let Described { args_size, kernel } = object(kernel, "kernel")?;
            let copy;
            // Read in place if it is of our own size: copying what was just written stalls.
            let desc = if !desc.is_null()
                && desc.cast::<u32>().read() as usize == size_of::<abi::LaunchDesc>()
            {
                &*desc
            } else {
                copy = sized(desc)?;
                &copy
            };
            let launch = Launch::read(desc, *args_size, &open.info)?;
            // Apart from `submit`, so that the plugin's launch is inlined here.
            match pooled::<D>(stream) {
                Some(stream) => stream.queue(|on| open.device.launch(on, kernel, &launch)),
                None => open.submit(None, OnFailure::NothingQueued, move |on| {
                    open.device.launch(on, kernel, &launch)
                }),
            }
        })
    }
}
