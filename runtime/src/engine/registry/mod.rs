//! The image registry: programs and their entries.

mod launch;
mod load;

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};

use tenon_abi::Param;

pub use self::launch::launch;
pub(super) use self::launch::{KernelCache, clear_kernel_caches};
pub(super) use self::load::{Loads, best_image, no_images};
pub use self::load::{global, global_of, load};
use super::call::{Call, not_live};
use super::handles::{Handle, Kind};
use super::module::unload;
use super::sync::{Arc, Mutex, lock};
use super::{heap, platform};
use crate::error::error;
use crate::{Error, Result};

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
    /// Each program, with the devices on which it may have been loaded.
    programs: BTreeMap<Handle, (Arc<Program>, Vec<Handle>)>,
    /// The index of each entry, by its host address and then by its program, oldest first.
    entries: BTreeMap<(usize, Handle), usize>,
}

pub(super) static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { programs: BTreeMap::new(), entries: BTreeMap::new() });

impl Program {
    pub fn images(&self) -> Vec<&[u8]> {
        self.images.iter().map(|image| (**image).as_ref()).collect()
    }

    pub fn entry(&self, address: usize) -> Result<&Entry> {
        let index = lock(&REGISTRY).entries.get(&(address, self.handle)).copied();
        index.map(|index| &self.entries[index]).ok_or_else(|| no_entry(address))
    }

    /// Notes that it is about to be loaded on a device.
    fn add_device(&self, device: Handle) -> Result<()> {
        let added = lock(&REGISTRY).programs.get_mut(&self.handle).map(|(_, devices)| {
            devices.retain(|&other| other != device && other.is_live());
            devices.push(device);
        });
        added.ok_or_else(|| not_live(self.handle, Kind::Program))
    }
}

/// # Safety
///
/// Using an entry loads an image, which may run its code.
pub unsafe fn register(images: Vec<Image>, entries: Vec<Entry>) -> Result<Handle> {
    // A map's nodes are at least half full.
    heap::require(heap::ONE_RECORD + 64 * entries.len())?;
    let mut registry = lock(&REGISTRY);
    let handle = Handle::numbered(Kind::Program);
    for (index, entry) in entries.iter().enumerate() {
        registry.entries.entry((entry.address, handle)).or_insert(index);
    }
    let program = Program { handle, images, entries, unregistered: AtomicBool::new(false) };
    registry.programs.insert(handle, (Arc::new(program), Vec::new()));
    Ok(handle)
}

pub fn unregister(handle: Handle) -> Result<()> {
    let mut registry = lock(&REGISTRY);
    let removed = registry.programs.remove(&handle);
    for entry in removed.iter().flat_map(|(program, _)| &program.entries) {
        registry.entries.remove(&(entry.address, handle));
    }
    drop(registry);
    let (program, devices) = removed.ok_or_else(|| not_live(handle, Kind::Program))?;
    program.unregistered.store(true, Ordering::SeqCst);
    clear_kernel_caches();

    for device in devices {
        if let Ok(Some(call)) = Call::begin_release(device, Kind::Device) {
            load::retire(&program, &call);
        }
    }
    // Those that earlier programs left too, since a device may not be used again.
    for platform in platform::all() {
        for device in &platform.devices {
            if let Some(open) = device.open.get()
                && open.retired_modules.load(Ordering::Relaxed) != 0
                && let Ok(Some(call)) = Call::begin_release(device.handle(), Kind::Device)
            {
                unload::collect(&call, open);
            }
        }
    }
    Ok(())
}

pub fn program(handle: Handle) -> Result<Arc<Program>> {
    let program = lock(&REGISTRY).programs.get(&handle).map(|(program, _)| Arc::clone(program));
    program.ok_or_else(|| not_live(handle, Kind::Program))
}

/// The program and the index of the entry at an address. If several programs have registered the
/// address, the first one is used.
fn entry_at(address: usize) -> Result<(Arc<Program>, usize)> {
    let registry = lock(&REGISTRY);
    let mut there = registry.entries.range((address, Handle::NULL)..=(address, Handle(u64::MAX)));
    (there.next())
        .and_then(|(key, &index)| Some((Arc::clone(&registry.programs.get(&key.1)?.0), index)))
        .ok_or_else(|| no_entry(address))
}

fn no_entry(address: usize) -> Error {
    error!(NOT_FOUND, "no entry is registered at {address:#x}")
}
