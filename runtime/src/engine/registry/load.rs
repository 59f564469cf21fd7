//! Loading a program on a device at its first use there.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use once_cell::race::OnceBox;
use tenon_abi::status;

use super::{Entry, EntryKind, Program, entry_at};
use crate::engine::call::{Call, not_live};
use crate::engine::handles::{Handle, Kind};
use crate::engine::log::log;
use crate::engine::module::{self, ModuleId, Owner, unload};
use crate::engine::single_flight::FallibleFlight;
use crate::engine::sync::{Arc, Mutex, lock};
use crate::engine::{device, heap, tools};
use crate::error::error;
use crate::{Error, Result};

/// What the registry has on one device, by program.
pub type Loads = BTreeMap<Handle, Arc<Load>>;

/// One program on one device.
#[derive(Default)]
pub struct Load {
    loading: FallibleFlight<()>,
    module: OnceBox<LoadedModule>,
    /// By the index of the entry and the size of the arguments.
    pub(super) kernels: Mutex<BTreeMap<(usize, u32), Handle>>,
    pub(super) opening_kernel: FallibleFlight<(usize, u32)>,
}

#[derive(Clone, Copy)]
pub(super) struct LoadedModule {
    pub handle: Handle,
    id: ModuleId,
    image: u32,
}

/// The program's module on a device and the index of its image, loading it if need be.
pub fn load(program: &Program, device: Handle) -> Result<(Handle, u32)> {
    let (_, module) = load_in(&Call::begin(device, Kind::Device)?, program)?;
    Ok((module.handle, module.image))
}

pub(super) fn load_in(call: &Call, program: &Program) -> Result<(Arc<Load>, LoadedModule)> {
    let open = call.open_device()?;
    let known = lock(&open.loads).get(&program.handle).cloned();
    let load = known.map_or_else(|| add_load(call, program), Ok)?;
    let loaded = || load.module.get().copied();
    let module = load.loading.run((), loaded, || load_best_image(call, program, &load))?;
    Ok((load, module))
}

fn add_load(call: &Call, program: &Program) -> Result<Arc<Load>> {
    heap::require(heap::ONE_RECORD)?;
    program.add_device(call.device().handle())?;
    let mut loads = lock(&call.open_device()?.loads);
    let is_registered = !program.unregistered.load(Ordering::SeqCst);
    let load = is_registered.then(|| Arc::clone(loads.entry(program.handle).or_default()));
    drop(loads);
    load.ok_or_else(|| not_live(program.handle, Kind::Program))
}

fn load_best_image(call: &Call, program: &Program, load: &Load) -> Result<LoadedModule> {
    let (device, open) = (call.device(), call.open_device()?);
    heap::require(heap::ONE_RECORD)?;
    let images = program.images();
    let image = best_image(device.handle(), &images)?;
    let (bytes, plugin, index) = (images[image as usize], &device.about.plugin, device.about.index);
    log!(LOG_INFO, "{plugin} device {index}: loading image {image} of {}", images.len());
    // SAFETY: whoever registered the image vouched for it.
    let (handle, id) = unsafe { module::load_for(call, Owner::Program, bytes, 0) }?;

    // Under the lock, so that `retire` either finds this module or has made it lose.
    let loads = lock(&open.loads);
    let ours = || Box::new(LoadedModule { handle, id, image });
    let winner = loads.contains_key(&program.handle).then(|| *load.module.get_or_init(ours));
    drop(loads);
    if winner.is_some_and(|winner| winner.id == id) {
        tools::began(|| module::activity(device, handle, bytes.len() as u64));
    } else {
        unload::retire(call, open, id);
        unload::collect(call, open);
    }
    winner.ok_or_else(|| not_live(program.handle, Kind::Program))
}

/// Retires an unregistered program's module on the device of a call.
pub(super) fn retire(program: &Program, call: &Call) {
    let Some(open) = call.device().open.get() else { return };
    let load = lock(&open.loads).remove(&program.handle);
    if let Some(module) = load.as_ref().and_then(|load| load.module.get()) {
        unload::retire(call, open, module.id);
    }
}

/// The index of the image with the highest rank. If several have that rank, the first is used.
pub fn best_image(device: Handle, images: &[&[u8]]) -> Result<u32> {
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
    // "For another architecture" is more use to the reader than "not my format", so it comes first.
    refusals.sort_by_key(|error| error.status() == status::INVALID_IMAGE);
    best.map(|(_, index)| index).ok_or_else(|| Error::join(refusals).unwrap_or_else(no_images))
}

pub fn no_images() -> Error {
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
