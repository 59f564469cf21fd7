//! The libraries that are registered, and the devices' catching up with them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use crate::clang::{self, Descriptor};
use crate::device::Device;
use crate::library::{Library, Purpose};
use crate::memory::Access;
use crate::once::{Race, lock};
use crate::policy::{self, Offload};
use crate::report::warn;
use crate::source::Name;
use crate::{discovery, exit, fork, info, libomp, ompt, settings};

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { libraries: Vec::new(), inits: 0 });
/// Raised whenever there is something to catch up with.
static GENERATION: AtomicU64 = AtomicU64::new(1);
/// How far the list of devices has caught up.
static DISCOVERED: AtomicU64 = AtomicU64::new(1);

struct Registry {
    /// Each descriptor's address, and its library unless that was refused.
    libraries: Vec<(usize, Option<Arc<Library>>)>,
    /// The explicit inits that no deinit has balanced.
    inits: usize,
}

/// Changes the registry, and ends the devices' use if that took away the last user.
fn change<R>(change: impl FnOnce(&mut Registry) -> R, then: impl FnOnce(R)) {
    if fork::is_torn() {
        return;
    }
    let _busy = fork::busy();
    let mut registry = lock(&REGISTRY);
    let result = change(&mut registry);
    GENERATION.fetch_add(1, Release);
    let unused = registry.libraries.is_empty() && registry.inits == 0;
    drop(registry);
    then(result);
    if unused {
        finish();
    }
}

/// The libraries in the order of their registration, and the generation that they make up.
pub fn libraries() -> (Vec<Arc<Library>>, u64) {
    let registry = lock(&REGISTRY);
    let libraries = registry.libraries.iter().filter_map(|(_, library)| library.clone());
    (libraries.collect(), GENERATION.load(Relaxed))
}

/// Records a library. It loads no plugin.
///
/// # Safety
/// The descriptor's pointers are valid.
pub unsafe fn register(descriptor: &Descriptor) {
    connect();
    if policy::offload() == Offload::Disabled || fork::is_torn() {
        return;
    }
    let file = file_of(descriptor);
    // SAFETY: the caller's promise.
    let library = unsafe { Library::register(descriptor, &file) }
        .inspect_err(|why| warn(format_args!("{file} cannot offload: {why}")));
    let address = ptr::from_ref(descriptor).addr();
    change(|registry| registry.libraries.push((address, library.ok().map(Arc::new))), drop);
}

pub fn unregister(descriptor: *const Descriptor) {
    let remove = |Registry { libraries, .. }: &mut Registry| {
        let position = libraries.iter().rposition(|(at, _)| *at == descriptor.addr())?;
        libraries.remove(position).1
    };
    change(remove, |library| {
        let devices = discovery::known();
        if exit::has_begun() {
            // Other threads may still be using it, so it stays on the devices.
            devices.iter().for_each(|device| library.iter().for_each(|it| it.destroy(device)));
            mem::forget(library);
        } else {
            library.iter().for_each(|library| library.close(devices));
            // What it mapped stays present, and the names are in its memory.
            devices.iter().for_each(|device| device.table.rename(Name::keep));
        }
    });
}

/// Runs the images' destructors on the devices that exit is about to take away.
pub fn destroy_images_on_drivers() {
    if fork::is_torn() {
        return;
    }
    let _busy = fork::busy();
    for library in libraries().0.iter().rev() {
        let devices = discovery::known().iter().filter(|device| device.has_driver);
        devices.for_each(|device| library.destroy(device));
    }
}

pub fn init() {
    connect();
    change(|registry| registry.inits += 1, drop);
}

pub fn deinit() {
    let count = |registry: &mut Registry| registry.inits.checked_sub(1).map(|n| registry.inits = n);
    change(count, |balanced| {
        if balanced.is_none() {
            warn("__tgt_rtl_deinit was called more often than __tgt_rtl_init");
        }
    });
}

/// Reads the settings, and finds libomp and the tool, as far as that is still to do.
pub fn connect() {
    static CONFIGURED: Race<()> = Race::new();
    CONFIGURED.get_or_init(|| {
        fork::watch();
        info::set(settings::get().info);
    });
    libomp::connect();
    if !ompt::has_tool() {
        ompt::connect();
    }
}

/// Empties the data environments, which a library that is opened later must not inherit.
fn finish() {
    for device in discovery::known() {
        // SAFETY: no library is left whose kernels could be using the storage.
        let access = unsafe { Access::blocking(device, None) };
        if !exit::has_begun()
            && let Err(why) = device.table.discard(&access, 0..usize::MAX)
        {
            warn(format_args!("cannot free the storage of device {}: {why}", device.number));
        }
        ompt::finalize_device(device);
    }
}

/// The devices that the program can use: those that take an image of any library so far.
#[inline]
pub fn devices() -> &'static [&'static Device] {
    if !policy::requirements_are_met() {
        return &[];
    }
    if DISCOVERED.load(Acquire) != GENERATION.load(Acquire) {
        discover();
    }
    discovery::known()
}

#[cold]
fn discover() {
    if fork::is_torn() {
        return;
    }
    let _busy = fork::busy();
    let (libraries, generation) = libraries();
    let new = libraries.iter().filter(|library| library.takers.get().is_none());
    discovery::add_devices_for(new.map(|library| &**library));
    DISCOVERED.fetch_max(generation, Release);
}

/// Makes sure that a device has the variables of every library.
#[inline]
pub fn prepare(device: &Device, purpose: Purpose) {
    if device.generation.load(Acquire) != GENERATION.load(Acquire) {
        catch_up(device, purpose);
    }
}

#[cold]
fn catch_up(device: &Device, purpose: Purpose) {
    let _busy = fork::busy();
    exit::watch();
    connect();
    let (libraries, generation) = libraries();
    // Another thread may have registered one of them since this one looked for devices.
    devices();
    ompt::initialize_devices(device);
    let unsettled = libraries.iter().filter(|library| !library.prepare(device, purpose)).count();
    if unsettled == 0 {
        device.generation.fetch_max(generation, Release);
    }
}

/// The file that a descriptor lies in.
fn file_of(descriptor: &Descriptor) -> String {
    // SAFETY: `Dl_info` consists of pointers, and the name lasts while the file is loaded.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        match libc::dladdr(ptr::from_ref(descriptor).cast(), &mut info) {
            0 => "a program".into(),
            _ => clang::text(info.dli_fname).to_string_lossy().into_owned(),
        }
    }
}
