//! Opening, describing and closing kernels.

use std::ffi::CStr;
use std::ptr;

use tenon_abi::{self as abi, KernelInfo, PARAM_POINTER, Param};

use super::{ModuleId, live};
use crate::Result;
use crate::engine::call::{Call, call_device, not_live};
use crate::engine::handles::{self, Handle, Kind};
use crate::engine::sync::{Arc, lock};
use crate::engine::{Text, heap};
use crate::error::error;

pub struct Kernel {
    pub raw: *mut abi::Kernel,
    /// The offsets of the arguments that must point into the device's memory.
    pub pointers: Box<[u32]>,
    pub args_size: u32,
    pub module: Handle,
    /// The module's id if it is a program's, and otherwise none.
    pub tracked: ModuleId,
    pub name: Text,
}

// SAFETY: the ABI lets any thread use a kernel.
unsafe impl Send for Kernel {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kernel {}

impl Kernel {
    /// # Safety
    ///
    /// The call began with a kernel's handle, and no other thread closes that kernel.
    #[inline(always)]
    pub unsafe fn of(call: &Call) -> &Self {
        // SAFETY: the slot points to the record, which the call's hazard keeps from being unloaded.
        unsafe { &*call.target() }
    }
}

/// A kernel's parameters.
#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub params: &'a [Param],
    pub args_size: u32,
}

pub fn open_kernel(
    module: Handle,
    name: &CStr,
    signature: Signature<'_>,
    flags: u32,
) -> Result<Handle> {
    let call = Call::begin(module, Kind::Module)?;
    let (device, open, mut raw) = (call.device(), call.open_device()?, ptr::null_mut());
    if flags & abi::KERNEL_PACKED_ARGS != 0 {
        device.instance.needs_minor(2, "a kernel with packed arguments")?;
    }
    let Signature { params, args_size } = signature;
    let pointers = params.iter().filter(|param| param.kind == PARAM_POINTER);
    // A launch reads these arguments before the plugin sees them, so they are checked here too.
    if let Some(Param { offset, .. }) =
        pointers.clone().find(|p| p.offset.checked_add(8).is_none_or(|end| end > args_size))
    {
        return Err(error!(
            INVALID_ARGUMENT,
            "{name:?}: the pointer at offset {offset} lies outside {args_size} bytes of arguments"
        ));
    }
    let desc = abi::KernelDesc {
        flags,
        name: name.as_ptr(),
        params: params.as_ptr(),
        param_count: params.len() as u32,
        param_stride: size_of::<Param>() as u32,
        args_size,
        ..Default::default()
    };
    let raw_module = call.target::<abi::Module>();
    // SAFETY: the module is live, and so is all that `desc` points to.
    unsafe { call_device!(call, open, kernel_open(raw_module, &raw const desc, &raw mut raw)) }?;
    if raw.is_null() {
        return Err(device.instance.invalid_output("kernel_open", "a null kernel"));
    }
    let add_to_module = || {
        heap::require(heap::ONE_RECORD + size_of_val(params) + 2 * name.count_bytes())?;
        let checked = pointers.filter(|_| !device.takes_host_pointers());
        let (pointers, name) = (checked.map(|it| it.offset).collect(), Text::new(name.to_bytes()));
        let added = live(&mut lock(&open.modules), call.module).map(|record| {
            let tracked = record.tracked;
            let kernel = Arc::new(Kernel { raw, pointers, args_size, module, tracked, name });
            let target = Arc::as_ptr(&kernel).cast_mut().cast();
            let handle = handles::issue(call.thread, Kind::Kernel, device, call.module, target)?;
            record.kernels.insert(handle, kernel);
            Ok(handle)
        });
        added.unwrap_or_else(|| Err(not_live(module, Kind::Module)))
    };
    // SAFETY: nothing has used the kernel.
    add_to_module().inspect_err(|_| drop(unsafe { call_device!(call, open, kernel_close(raw)) }))
}

pub fn describe_kernel(kernel: Handle, shared_size: u32) -> Result<KernelInfo> {
    let call = Call::begin(kernel, Kind::Kernel)?;
    let instance = &call.device().instance;
    instance.needs_minor(1, "describing a kernel")?;
    let (open, mut info) = (call.open_device()?, KernelInfo::default());
    // SAFETY: the kernel is live, and `info` states its size.
    unsafe {
        call_device!(call, open, kernel_info(Kernel::of(&call).raw, shared_size, &raw mut info))
    }?;
    let KernelInfo { suggested_block_threads: suggested, max_block_threads: most, .. } = info;
    if !(1..=most).contains(&suggested) {
        return Err(instance.invalid_output(
            "kernel_info",
            format_args!("a suggestion of {suggested} threads, with a limit of {most}"),
        ));
    }
    Ok(KernelInfo { size: size_of::<KernelInfo>() as u32, ..info })
}

/// # Safety
///
/// No unfinished work, and no other thread, uses the kernel.
pub unsafe fn close_kernel(handle: Handle) -> Result<()> {
    let Some(call) = Call::begin_release(handle, Kind::Kernel)? else { return Ok(()) };
    let open = call.open_device()?;
    let kernel = live(&mut lock(&open.modules), call.module)
        .and_then(|module| module.kernels.remove(&handle))
        .filter(|_| handles::retire(call.thread, handle));
    let kernel = kernel.ok_or_else(|| not_live(handle, Kind::Kernel))?;
    // SAFETY: the kernel was live, and the caller vouches that it is unused.
    unsafe { call_device!(call, open, kernel_close(kernel.raw)) }
}
