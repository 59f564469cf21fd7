//! The image registry: programs, their entries, and what has been loaded of them on each device.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::ffi::CString;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use tenon_abi::{LaunchDesc, PARAM_VALUE, Param};

use super::call::{Call, not_live};
use super::device::{self, Opened};
use super::handles::{Handle, Kind};
use super::log::log;
use super::module::{self, Module, Owner, Signature};
use super::sync::{Arc, Deadline, Mutex, lock};
use super::{fork, idle, launch, platform, thread, tools};
use crate::error::error;
use crate::{Error, Result};

/// How long unregistering waits for other threads' calls, before it puts the unloading off.
const PATIENCE: Duration = Duration::from_millis(1);

pub type Image = Box<dyn AsRef<[u8]> + Send + Sync>;

pub struct Entry {
    pub address: usize,
    pub name: CString,
    pub kind: EntryKind,
}

pub enum EntryKind {
    Kernel {
        params: Vec<Param>,
        args_size: u32,
    },
    /// Its parameters are 8-byte values, as many as a launch passes.
    WordKernel,
    Global {
        length: u64,
    },
}

pub struct Program {
    handle: Handle,
    images: Vec<Image>,
    entries: Vec<Entry>,
    unregistered: AtomicBool,
}

pub(super) struct Registry {
    programs: BTreeMap<Handle, Arc<Program>>,
    /// By host address, then in order of registration: the index of the entry.
    entries: BTreeMap<(usize, Handle), usize>,
}

pub(super) static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { programs: BTreeMap::new(), entries: BTreeMap::new() });

/// What the registry has loaded on one device.
#[derive(Default)]
pub(super) struct Loads {
    /// By program: its module, and the index of the image.
    modules: BTreeMap<Handle, (Handle, u32)>,
    /// By program, entry and size of arguments.
    kernels: BTreeMap<(Handle, usize, u32), Handle>,
    /// Modules of unregistered programs, which a call or queued work may still be using.
    retired: Vec<Module>,
}

impl Program {
    pub fn images(&self) -> Vec<&[u8]> {
        self.images.iter().map(|image| (**image).as_ref()).collect()
    }

    pub fn entry(&self, address: usize) -> Result<&Entry> {
        let index = lock(&REGISTRY).entries.get(&(address, self.handle)).copied();
        index.map(|index| &self.entries[index]).ok_or_else(|| no_entry(address))
    }
}

/// # Safety
///
/// Using an entry loads an image, which may run its code.
pub unsafe fn register(images: Vec<Image>, entries: Vec<Entry>) -> Handle {
    fork::watch();
    let mut registry = lock(&REGISTRY);
    let handle = Handle::numbered(Kind::Program);
    for (index, entry) in entries.iter().enumerate() {
        registry.entries.entry((entry.address, handle)).or_insert(index);
    }
    let program = Program { handle, images, entries, unregistered: AtomicBool::new(false) };
    registry.programs.insert(handle, Arc::new(program));
    handle
}

pub fn unregister(handle: Handle) -> Result<()> {
    let mut registry = lock(&REGISTRY);
    let program = registry.programs.remove(&handle);
    for entry in program.iter().flat_map(|program| &program.entries) {
        registry.entries.remove(&(entry.address, handle));
    }
    drop(registry);
    let program = program.ok_or_else(|| not_live(handle, Kind::Program))?;
    program.unregistered.store(true, Ordering::SeqCst);
    forget_recent_kernels();

    for device in platform::all().iter().flat_map(|platform| platform.handles()) {
        let Ok(call) = Call::begin(device, Kind::Device) else { continue };
        let Some(opened) = call.device().opened.get() else { continue };
        let mut loads = lock(&opened.loads);
        let loaded = loads.modules.remove(&handle);
        loads.kernels.retain(|key, _| key.0 != handle);
        drop(loads);
        let module = loaded.and_then(|(module, _)| module::detach(&call, opened, module));
        unload_when_unused(&call, opened, module);
    }
    Ok(())
}

/// Unloads a detached module, and those put off earlier, if nothing can be running their code. A
/// library's destructor comes here even when the process exits from inside one of its kernels.
fn unload_when_unused(call: &Call, opened: &Opened, module: Option<Module>) {
    let mut retired = std::mem::take(&mut lock(&opened.loads).retired);
    retired.extend(module);
    let device = call.device();
    if !retired.is_empty()
        && call.is_outermost()
        && thread::others_have_left(device.instance.lane, Deadline::after(PATIENCE))
        && idle::is_idle(device, opened, call.thread)
    {
        for module in retired.drain(..) {
            // SAFETY: its handles were stale before every call and all work that is left began.
            if let Err(error) = unsafe { module.destroy(call, opened) } {
                log!(LOG_ERROR, "{error}");
            }
        }
    }
    lock(&opened.loads).retired.append(&mut retired);
}

pub fn program(handle: Handle) -> Result<Arc<Program>> {
    let program = lock(&REGISTRY).programs.get(&handle).cloned();
    program.ok_or_else(|| not_live(handle, Kind::Program))
}

fn entry_at(address: usize) -> Result<(Arc<Program>, usize)> {
    let registry = lock(&REGISTRY);
    let mut there = registry.entries.range((address, Handle::NULL)..=(address, Handle(u64::MAX)));
    (there.next())
        .and_then(|(key, &index)| Some((Arc::clone(registry.programs.get(&key.1)?), index)))
        .ok_or_else(|| no_entry(address))
}

fn no_entry(address: usize) -> Error {
    error!(NOT_FOUND, "no entry is registered at {address:#x}")
}

/// The program's module on a device and the index of its image, loading it if need be.
pub fn load(program: &Program, device: Handle) -> Result<(Handle, u32)> {
    let call = Call::begin(device, Kind::Device)?;
    let opened = call.opened()?;
    if let Some(&loaded) = lock(&opened.loads).modules.get(&program.handle) {
        return Ok(loaded);
    }
    let images = program.images();
    let index = best_image(device, &images)?;
    let (image, about) = (images[index as usize], &call.device().about);
    log!(
        LOG_INFO,
        "{} device {}: loading image {index} of {}",
        about.plugin,
        about.index,
        images.len()
    );
    // SAFETY: whoever registered the image vouched for it.
    let ours = unsafe { module::load_for(&call, Owner::Program, image, 0) }?;

    let mut loads = lock(&opened.loads);
    let winner = (!program.unregistered.load(Ordering::SeqCst))
        .then(|| *loads.modules.entry(program.handle).or_insert((ours, index)));
    drop(loads);
    if winner == Some((ours, index)) {
        tools::began(|| module::activity(call.device(), ours, image.len() as u64));
    } else if let Some(lost) = module::detach(&call, opened, ours) {
        // SAFETY: nothing has used it.
        unsafe { lost.destroy(&call, opened) }?;
    }
    winner.ok_or_else(|| not_live(program.handle, Kind::Program))
}

/// The index of the image with the highest rank; of equals, the first.
pub(super) fn best_image(device: Handle, images: &[&[u8]]) -> Result<u32> {
    let (mut best, mut refusals) = (None, Vec::new());
    for (index, image) in (0..).zip(images) {
        match device::check_image(device, image) {
            Ok(rank) => {
                log!(LOG_DEBUG, "image {index} has rank {rank}");
                best = best.filter(|&(highest, _)| highest >= rank).or(Some((rank, index)));
            }
            Err(error) => {
                log!(LOG_INFO, "image {index} does not suit: {error}");
                refusals.push(error);
            }
        }
    }
    // An image for another architecture says more than one in a foreign format.
    refusals.sort_by_key(|error| error.status() == tenon_abi::status::INVALID_IMAGE);
    best.map(|(_, index)| index).ok_or_else(|| Error::join(refusals).unwrap_or_else(no_images))
}

pub(super) fn no_images() -> Error {
    error!(INVALID_IMAGE, "the program has no image")
}

/// The device's address and the length of the global registered at a host address.
pub fn global(device: Handle, address: usize) -> Result<(u64, u64)> {
    let _call = Call::begin(device, Kind::Device)?;
    let (program, index) = entry_at(address)?;
    global_of(&program, &program.entries[index], device)
}

/// As [`global`], for an entry of a given program.
pub fn global_of(program: &Program, entry: &Entry, device: Handle) -> Result<(u64, u64)> {
    let Entry { address, name, kind } = entry;
    let &EntryKind::Global { length: expected } = kind else {
        return Err(error!(NOT_FOUND, "the entry at {address:#x} is the kernel {name:?}"));
    };
    let (start, length) = module::find_global(load(program, device)?.0, name)?;
    if length != expected {
        return Err(error!(
            INVALID_IMAGE,
            "the global {name:?} has {expected} bytes on the host, and {length} in the image"
        ));
    }
    Ok((start, length))
}

/// # Safety
///
/// As for [`launch::launch`].
#[inline]
pub unsafe fn launch(
    device: Handle,
    stream: Handle,
    address: usize,
    desc: &LaunchDesc,
) -> Result<()> {
    let (thread, key) = (thread::current(), (device, address, desc.args_size));
    let call = match thread
        .kernels
        .get(key)
        .and_then(|it| Call::begin_on(thread, it, Kind::Kernel).ok())
    {
        Some(call) => call,
        None => Call::begin(find_kernel(key)?, Kind::Kernel)?,
    };
    // SAFETY: the caller's promises are passed on.
    unsafe { launch::launch_in(&call, stream, desc) }
}

#[cold]
fn find_kernel(key: KernelKey) -> Result<Handle> {
    let (device, address, launched_size) = key;
    let epoch = EPOCH.load(Ordering::Acquire);
    let call = Call::begin(device, Kind::Device)?;
    let (program, index) = entry_at(address)?;
    let Entry { name, kind, .. } = &program.entries[index];
    let words: Vec<Param>;
    let signature = match kind {
        EntryKind::Kernel { params, args_size } => Signature { params, args_size: *args_size },
        EntryKind::WordKernel => {
            let limit = call.device().about.info.max_args_size;
            if launched_size % 8 != 0 || launched_size > limit {
                return Err(error!(
                    INVALID_LAUNCH,
                    "{name:?} takes 8-byte arguments, {limit} bytes at most, not {launched_size}"
                ));
            }
            let word = |offset| Param { kind: PARAM_VALUE, offset, length: 8 };
            words = (0..launched_size).step_by(8).map(word).collect();
            Signature { params: &words, args_size: launched_size }
        }
        EntryKind::Global { .. } => {
            return Err(error!(NOT_FOUND, "the entry at {address:#x} is the global {name:?}"));
        }
    };
    let (opened, place) = (call.opened()?, (program.handle, index, signature.args_size));
    let known = lock(&opened.loads).kernels.get(&place).copied();
    let kernel = known.map(Ok).unwrap_or_else(|| {
        let ours = module::open_kernel(load(&program, device)?.0, name, signature, 0)?;
        let winner = *lock(&opened.loads).kernels.entry(place).or_insert(ours);
        if winner != ours {
            // SAFETY: nothing has used it.
            unsafe { module::close_kernel(ours) }?;
        }
        Ok::<_, Error>(winner)
    })?;
    call.thread.kernels.put(epoch, key, kernel);
    Ok(kernel)
}

/// A device, a host address and a size of arguments.
type KernelKey = (Handle, usize, u32);

/// Changes when kernels that threads remember may have ended.
static EPOCH: AtomicU64 = AtomicU64::new(0);

pub(super) fn forget_recent_kernels() {
    EPOCH.fetch_add(1, Ordering::Release);
}

/// The kernels that one thread has launched by host address.
#[derive(Default)]
pub(super) struct RecentKernels {
    epoch: Cell<u64>,
    known: RefCell<HashMap<KernelKey, Handle, BuildHasherDefault<Multiplier>>>,
}

impl RecentKernels {
    #[inline(always)]
    fn get(&self, key: KernelKey) -> Option<Handle> {
        (self.epoch.get() == EPOCH.load(Ordering::Acquire)).then_some(())?;
        self.known.borrow().get(&key).copied()
    }

    fn put(&self, epoch: u64, key: KernelKey, kernel: Handle) {
        let mut known = self.known.borrow_mut();
        if self.epoch.replace(epoch) != epoch {
            known.clear();
        }
        known.insert(key, kernel);
    }
}

/// The standard hasher would cost as much as the rest of a launch, and nobody chooses these keys.
#[derive(Default)]
struct Multiplier(u64);

impl Hasher for Multiplier {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            self.0 = (self.0 ^ u64::from_le_bytes(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0.rotate_left(26)
    }
}
