//! Modules and their globals.

mod kernel;
pub(super) mod unload;

use std::collections::{BTreeMap, VecDeque};
use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use tenon_abi as abi;

pub(super) use self::kernel::Kernel;
pub use self::kernel::{Signature, close_kernel, describe_kernel, open_kernel};
use super::call::{Call, call_device, not_live};
use super::device::{Device, OpenDevice};
use super::handles::{self, Handle, Kind};
use super::heap;
use super::memory::ranges::{MEMORY_GLOBAL, Range};
use super::process::exit;
use super::sync::{Arc, lock};
use super::tools::{self, Activity, ActivityKind};
use crate::Result;
use crate::error::error;

/// Names a module for as long as it is loaded, which may be longer than its handle lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleId(pub(super) u64);

impl ModuleId {
    pub(super) const NONE: Self = Self(0);

    fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Who unloads a module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    /// Whoever loaded it, who also sees to it that its work has ended.
    Caller,
    /// The registry, which has to track its work.
    Program,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Live,
    /// Its handles are stale, and one thread has it to itself.
    Claimed,
    /// Its handles are stale, and it waits to be unloaded.
    Retired,
}

pub(super) type Modules = BTreeMap<ModuleId, Module>;

pub(super) struct Module {
    raw: *mut abi::Module,
    pub handle: Handle,
    pub image_length: u64,
    /// Its id if it is a program's, and otherwise none.
    tracked: ModuleId,
    stage: Stage,
    globals: Vec<u64>,
    /// Each is behind a pointer, which its handle's slot holds too.
    kernels: BTreeMap<Handle, Arc<Kernel>>,
    /// Events that follow its work on streams, oldest first.
    markers: VecDeque<*mut abi::Event>,
    /// Whether a marker could not be recorded.
    has_unmarked_work: bool,
}

fn live(modules: &mut Modules, id: ModuleId) -> Option<&mut Module> {
    modules.get_mut(&id).filter(|module| module.stage == Stage::Live)
}

/// # Safety
///
/// Loading may run the image's code.
pub unsafe fn load(device: Handle, image: &[u8], flags: u32) -> Result<Handle> {
    let call = Call::begin(device, Kind::Device)?;
    // SAFETY: the caller vouches for the image.
    let (module, _) = unsafe { load_for(&call, Owner::Caller, image, flags) }?;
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
) -> Result<(Handle, ModuleId)> {
    let (device, open, mut raw) = (call.device(), call.open_device()?, ptr::null_mut());
    unload::collect(call, open);
    let (bytes, image_length) = (image.as_ptr().cast::<c_void>(), image.len() as u64);
    // SAFETY: the device is open, and the image is readable.
    let loaded =
        unsafe { call_device!(call, open, module_load(bytes, image_length, flags, &raw mut raw)) };
    exit::after_module_load(device.instance.history, loaded.is_ok());
    loaded?;
    if raw.is_null() {
        return Err(device.instance.invalid_output("module_load", "a null module"));
    }
    let id = ModuleId::new();
    let handle = heap::require(heap::ONE_RECORD)
        .and_then(|()| handles::issue(call.thread, Kind::Module, device, id, raw.cast()))
        // SAFETY: nothing has used the module.
        .inspect_err(|_| drop(unsafe { call_device!(call, open, module_unload(raw)) }))?;
    let module = Module {
        raw,
        handle,
        image_length,
        tracked: if owner == Owner::Program { id } else { ModuleId::NONE },
        stage: Stage::Live,
        globals: Vec::new(),
        kernels: BTreeMap::new(),
        markers: VecDeque::new(),
        has_unmarked_work: false,
    };
    lock(&open.modules).insert(id, module);
    Ok((handle, id))
}

/// # Safety
///
/// No unfinished work, and no other thread, uses the module, its globals or its kernels.
pub unsafe fn unload(module: Handle) -> Result<()> {
    let Some(call) = Call::begin_release(module, Kind::Module)? else { return Ok(()) };
    let (open, id) = (call.open_device()?, call.module);
    if lock(&open.modules).get(&id).is_some_and(|module| module.tracked == id) {
        return Err(error!(INVALID_ARGUMENT, "the module is a program's: unregister that instead"));
    }
    if !detach(&call, open, id) {
        return Err(not_live(module, Kind::Module));
    }
    // SAFETY: the caller vouches that it is unused.
    unsafe { destroy(&call, open, id) }
}

/// Claims a module, and makes its handle, kernels and globals stale. The plugin is not told yet.
/// False if it was not live.
fn detach(call: &Call, open: &OpenDevice, id: ModuleId) -> bool {
    let mut modules = lock(&open.modules);
    let Some(module) = live(&mut modules, id) else { return false };
    module.stage = Stage::Claimed;
    for &handle in module.kernels.keys().chain([&module.handle]) {
        handles::retire(call.thread, handle);
    }
    for &global in &module.globals {
        open.ranges.remove(global, |kind| kind == MEMORY_GLOBAL);
    }
    true
}

/// Has the plugin close a module's kernels and unload it.
///
/// # Safety
///
/// This thread has claimed it, and no unfinished work or other thread uses it.
unsafe fn destroy(call: &Call, open: &OpenDevice, id: ModuleId) -> Result<()> {
    let Some(module) = lock(&open.modules).remove(&id) else { return Ok(()) };
    tools::ended(|| activity(call.device(), module.handle, module.image_length));
    let mut result = Ok(());
    for kernel in module.kernels.values() {
        // SAFETY: the caller vouches that it is unused.
        result = result.and(unsafe { call_device!(call, open, kernel_close(kernel.raw)) });
    }
    // SAFETY: as above, and its kernels are closed.
    result.and(unsafe { call_device!(call, open, module_unload(module.raw)) })
}

/// The address and the length of a global, which becomes a range that copies may use.
pub fn find_global(module: Handle, name: &CStr) -> Result<(u64, u64)> {
    let call = Call::begin(module, Kind::Module)?;
    let (open, raw, name) = (call.open_device()?, call.target::<abi::Module>(), name.as_ptr());
    let (mut start, mut length) = (0_u64, 0);
    // SAFETY: the module is live, the name is terminated, and the outputs are writable.
    unsafe { call_device!(call, open, global_find(raw, name, &raw mut start, &raw mut length)) }?;
    if start == 0 || start.checked_add(length).is_none() {
        return Err(call
            .device()
            .instance
            .invalid_output("global_find", format_args!("{length} bytes at {start:#x}")));
    }
    heap::require(heap::ONE_RECORD)?;
    let mut modules = lock(&open.modules);
    let Some(record) = live(&mut modules, call.module) else {
        drop(modules);
        return Err(not_live(module, Kind::Module));
    };
    record.globals.try_reserve(1).map_err(|_| heap::exhausted())?;
    let range = Range { module: record.tracked, ..Range::new(start, length, MEMORY_GLOBAL) };
    if length != 0 && open.ranges.insert(&call.thread.ranges, range) {
        record.globals.push(start);
    }
    Ok((start, length))
}

pub(super) fn activity(device: &Device, module: Handle, length: u64) -> Activity<'_> {
    Activity { id: module.0, module, length, ..device.activity(ActivityKind::Module) }
}
