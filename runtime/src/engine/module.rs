//! Modules, with their globals and kernels.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ptr;

use tenon_abi::{self as abi, KernelInfo, PARAM_POINTER, Param};

use super::call::{Call, ask_device, not_live};
use super::device::{Device, Opened};
use super::handles::{self, Handle, Kind};
use super::ranges::{MEMORY_GLOBAL, Range};
use super::sync::{Arc, lock};
use super::tools::{self, Activity, ActivityKind};
use super::{Text, exit};
use crate::Result;
use crate::error::error;

/// Who may unload a module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Caller,
    Program,
}

pub(super) type Modules = BTreeMap<Handle, Module>;

pub(super) struct Module {
    raw: *mut abi::Module,
    owner: Owner,
    pub image_length: u64,
    globals: Vec<u64>,
    /// Each is behind a pointer, which its handle's slot holds too.
    kernels: BTreeMap<Handle, Arc<Kernel>>,
}

pub(super) struct Kernel {
    pub raw: *mut abi::Kernel,
    /// The offsets of the arguments that must point into the device's memory.
    pub pointers: Box<[u32]>,
    pub args_size: u32,
    pub module: Handle,
    pub name: Text,
}

// SAFETY: the ABI lets any thread use a kernel.
unsafe impl Send for Kernel {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kernel {}

/// A kernel's parameters.
#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub params: &'a [Param],
    pub args_size: u32,
}

/// # Safety
///
/// Loading may run the image's code.
pub unsafe fn load(device: Handle, image: &[u8], flags: u32) -> Result<Handle> {
    let call = Call::begin(device, Kind::Device)?;
    // SAFETY: the caller vouches for the image.
    let module = unsafe { load_for(&call, Owner::Caller, image, flags) }?;
    tools::began(|| activity(call.device(), module, image.len() as u64));
    Ok(module)
}

/// # Safety
///
/// As for [`load`].
pub(super) unsafe fn load_for(
    call: &Call,
    owner: Owner,
    image: &[u8],
    flags: u32,
) -> Result<Handle> {
    let (opened, mut raw) = (call.opened()?, ptr::null_mut());
    let (bytes, image_length) = (image.as_ptr().cast(), image.len() as u64);
    // SAFETY: the device is open, and the image is readable.
    let loaded =
        unsafe { ask_device!(call, opened, module_load(bytes, image_length, flags, &mut raw)) };
    exit::after_module_load(&call.device().instance.name, loaded.is_ok());
    loaded?;
    if raw.is_null() {
        return Err(call.device().instance.lied("module_load", "a null module"));
    }
    let module = Module { raw, owner, image_length, globals: Vec::new(), kernels: BTreeMap::new() };
    match handles::issue(call.thread, Kind::Module, call.device(), raw.cast()) {
        Ok(handle) => {
            lock(&opened.modules).insert(handle, module);
            Ok(handle)
        }
        // SAFETY: nothing has used the module.
        Err(error) => unsafe { module.destroy(call, opened) }.and(Err(error)),
    }
}

/// # Safety
///
/// No unfinished work, and no other thread, uses the module, its globals or its kernels.
pub unsafe fn unload(module: Handle) -> Result<()> {
    let Some(call) = Call::begin_release(module, Kind::Module)? else { return Ok(()) };
    let opened = call.opened()?;
    if lock(&opened.modules).get(&module).is_some_and(|module| module.owner == Owner::Program) {
        return Err(error!(INVALID_ARGUMENT, "the module is a program's: unregister that instead"));
    }
    let module = detach(&call, opened, module).ok_or_else(|| not_live(module, Kind::Module))?;
    // SAFETY: the caller vouches that it is unused.
    unsafe { module.destroy(&call, opened) }
}

/// Makes a module, its kernels and its globals stale, without telling the plugin yet.
pub(super) fn detach(call: &Call, opened: &Opened, handle: Handle) -> Option<Module> {
    let mut modules = lock(&opened.modules);
    let module = modules.remove(&handle)?;
    for &handle in module.kernels.keys().chain([&handle]) {
        handles::retire(call.thread, handle);
    }
    drop(modules);
    for &global in &module.globals {
        opened.ranges.remove(global, |kind| kind == MEMORY_GLOBAL);
    }
    tools::ended(|| activity(call.device(), handle, module.image_length));
    Some(module)
}

impl Module {
    /// # Safety
    ///
    /// No unfinished work, and no other thread, uses it.
    pub unsafe fn destroy(self, call: &Call, opened: &Opened) -> Result<()> {
        let mut result = Ok(());
        for kernel in self.kernels.values() {
            // SAFETY: the caller vouches that it is unused.
            result = result.and(unsafe { ask_device!(call, opened, kernel_close(kernel.raw)) });
        }
        // SAFETY: as above, and its kernels are closed.
        result.and(unsafe { ask_device!(call, opened, module_unload(self.raw)) })
    }
}

/// The address and the length of a global, which becomes a range that copies may use.
pub fn find_global(module: Handle, name: &CStr) -> Result<(u64, u64)> {
    let call = Call::begin(module, Kind::Module)?;
    let (opened, name, mut start, mut length) = (call.opened()?, name.as_ptr(), 0, 0);
    // SAFETY: the module is live, the name is terminated, and the outputs are writable.
    unsafe {
        ask_device!(call, opened, global_find(call.target(), name, &mut start, &mut length))
    }?;
    if start == 0 || start.checked_add(length).is_none() {
        let gave = format!("{length} bytes at {start:#x}");
        return Err(call.device().instance.lied("global_find", gave));
    }
    let range = Range { start, length, kind: MEMORY_GLOBAL };
    let noted = lock(&opened.modules).get_mut(&module).map(|module| {
        if length != 0 && opened.ranges.insert(&call.thread.ranges, range) {
            module.globals.push(start);
        }
    });
    noted.map(|()| (start, length)).ok_or_else(|| not_live(module, Kind::Module))
}

pub fn open_kernel(
    module: Handle,
    name: &CStr,
    signature: Signature<'_>,
    flags: u32,
) -> Result<Handle> {
    let call = Call::begin(module, Kind::Module)?;
    let (opened, mut raw) = (call.opened()?, ptr::null_mut());
    let Signature { params, args_size } = signature;
    let pointers = params.iter().filter(|param| param.kind == PARAM_POINTER);
    // A launch reads these before the plugin sees them, so its word that they fit will not do.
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
    // SAFETY: the module is live, and so is all that `desc` points to.
    unsafe { ask_device!(call, opened, kernel_open(call.target(), &desc, &mut raw)) }?;
    if raw.is_null() {
        return Err(call.device().instance.lied("kernel_open", "a null kernel"));
    }
    let checked = !call.device().takes_host_pointers();
    let pointers = pointers.filter(|_| checked).map(|param| param.offset).collect();
    let kernel =
        Arc::new(Kernel { raw, pointers, args_size, module, name: Text::new(name.to_bytes()) });
    let target = Arc::as_ptr(&kernel).cast_mut().cast();
    let issued = lock(&opened.modules).get_mut(&module).map(|module| {
        let handle = handles::issue(call.thread, Kind::Kernel, call.device(), target)?;
        module.kernels.insert(handle, kernel);
        Ok(handle)
    });
    (issued.unwrap_or_else(|| Err(not_live(module, Kind::Module))))
        // SAFETY: nothing has used the kernel.
        .inspect_err(|_| drop(unsafe { ask_device!(call, opened, kernel_close(raw)) }))
}

pub fn describe_kernel(kernel: Handle, shared_size: u32) -> Result<KernelInfo> {
    let call = Call::begin(kernel, Kind::Kernel)?;
    let instance = &call.device().instance;
    instance.needs_minor(1, "describing a kernel")?;
    let (opened, mut info) = (call.opened()?, KernelInfo::default());
    // SAFETY: a kernel's slot points to its record, which lives until it is closed.
    let raw = unsafe { &*call.target::<Kernel>() }.raw;
    // SAFETY: the kernel is live, and `info` states its size.
    unsafe { ask_device!(call, opened, kernel_info(raw, shared_size, &mut info)) }?;
    let KernelInfo { suggested_block_threads: suggested, max_block_threads: most, .. } = info;
    if !(1..=most).contains(&suggested) {
        let gave = format!("a suggestion of {suggested} threads, with a limit of {most}");
        return Err(instance.lied("kernel_info", gave));
    }
    Ok(KernelInfo { size: size_of::<KernelInfo>() as u32, ..info })
}

/// # Safety
///
/// No unfinished work, and no other thread, uses the kernel.
pub unsafe fn close_kernel(handle: Handle) -> Result<()> {
    let Some(call) = Call::begin_release(handle, Kind::Kernel)? else { return Ok(()) };
    let opened = call.opened()?;
    let mut modules = lock(&opened.modules);
    // Checked again under the lock, which whoever retires a kernel holds.
    let kernel = handles::find(handle, Kind::Kernel).and_then(|object| {
        // SAFETY: a live handle's record is in `modules`.
        let module = unsafe { &*object.target.cast::<Kernel>() }.module;
        let kernel = modules.get_mut(&module)?.kernels.remove(&handle)?;
        handles::retire(call.thread, handle).then_some(kernel)
    });
    drop(modules);
    let kernel = kernel.ok_or_else(|| not_live(handle, Kind::Kernel))?;
    // SAFETY: the kernel was live, and the caller vouches that it is unused.
    unsafe { ask_device!(call, opened, kernel_close(kernel.raw)) }
}

pub(super) fn activity(device: &Device, module: Handle, length: u64) -> Activity<'_> {
    Activity { id: module.0, module, length, ..device.activity(ActivityKind::Module) }
}
