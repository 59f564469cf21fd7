//! The libraries that are registered, and each device's catching up with them.

use std::ffi::CStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use crate::clang::{self, Descriptor};
use crate::device::{self, Device};
use crate::library::Library;
use crate::memory::Access;
use crate::once::{Once, lock};
use crate::policy::{self, Offload};
use crate::report::warn;
use crate::{libomp, ompt};

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { libraries: Vec::new(), inits: 0 });
/// Raised whenever devices have something to catch up with.
static GENERATION: AtomicU64 = AtomicU64::new(1);
/// There are libraries, and every one was refused.
static ALL_REFUSED: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);
/// Whether a tool has been told of the devices.
static ANNOUNCED: Once = Once::new();

struct Registry {
    /// Each descriptor's address, and its library unless that was refused.
    libraries: Vec<(usize, Option<Arc<Library>>)>,
    /// The explicit inits that no deinit has balanced.
    inits: usize,
}

/// Changes the registry, and ends the devices' use if that took away the last user.
fn change<R>(change: impl FnOnce(&mut Registry) -> R, then: impl FnOnce(R)) {
    let mut registry = lock(&REGISTRY);
    let result = change(&mut registry);
    let Registry { libraries, inits } = &*registry;
    let all_refused = libraries.iter().all(|(_, library)| library.is_none());
    ALL_REFUSED.store(all_refused && !libraries.is_empty(), Relaxed);
    GENERATION.fetch_add(1, Release);
    let unused = libraries.is_empty() && *inits == 0;
    drop(registry);
    then(result);
    if unused {
        finish();
    }
}

/// Records a library. It loads no plugin.
///
/// # Safety
/// The descriptor's pointers are valid.
pub unsafe fn register(descriptor: &Descriptor) {
    connect();
    if policy::offload() == Offload::Disabled {
        return;
    }
    // SAFETY: the caller's promise.
    let library = unsafe { Library::register(descriptor) }.map(Arc::new).inspect_err(|why| {
        warn(format_args!("{} cannot offload: {why}", file_of(descriptor).to_string_lossy()));
    });
    let address = ptr::from_ref(descriptor).addr();
    change(|registry| registry.libraries.push((address, library.ok())), drop);
}

pub fn unregister(descriptor: *const Descriptor) {
    let remove = |Registry { libraries, .. }: &mut Registry| {
        let position = libraries.iter().rposition(|(at, _)| *at == descriptor.addr())?;
        libraries.remove(position).1
    };
    change(remove, |library| {
        let Some(library) = library else { return };
        let exiting = EXITING.load(Relaxed);
        if let Err(why) = library.close(device::started(), exiting) {
            warn(format_args!("cannot unload an image: {why}"));
        }
        if exiting {
            // It stays registered with the runtime, which borrows its images.
            mem::forget(library);
        }
    });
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

fn connect() {
    libomp::connect();
    if !ompt::has_tool() {
        ompt::connect();
    }
}

/// Empties the data environments, which a library that is opened later must not inherit.
fn finish() {
    let exiting = EXITING.load(Relaxed);
    let announced = if exiting { ANNOUNCED.is_done() } else { ANNOUNCED.reset() };
    for device in device::started() {
        // SAFETY: no library is left whose kernels could be using the storage.
        let access = unsafe { Access::new(device, None) };
        if !exiting && let Err(why) = device.table.discard(&access, 0..usize::MAX) {
            warn(format_args!("cannot free the storage of device {}: {why}", device.number));
        }
        if announced {
            ompt::device_finalized(device.number);
        }
    }
}

/// The devices that the program can use. With no image for them there are none, so that data stays
/// on the host with the code.
#[inline]
pub fn devices() -> &'static [Device] {
    if ALL_REFUSED.load(Relaxed) || !policy::requirements_are_met() { &[] } else { device::all() }
}

/// Makes sure that a device has the variables of every library.
#[inline]
pub fn prepare(device: &Device) {
    if device.generation.load(Acquire) != GENERATION.load(Acquire) {
        catch_up(device);
    }
}

#[cold]
fn catch_up(device: &Device) {
    watch_for_exit();
    connect();
    let announce = |it: &Device| ompt::device_initialized(it.number, &it.kind, it.handle.raw());
    if !ANNOUNCED.run(|| device::started().iter().for_each(announce)) {
        warn("the OMPT tool is still initialising a device on another thread; not waiting");
    }
    let registry = lock(&REGISTRY);
    let generation = GENERATION.load(Relaxed);
    let libraries: Vec<_> = registry.libraries.iter().filter_map(|(_, it)| it.clone()).collect();
    drop(registry);
    libraries.iter().for_each(|library| library.prepare(device));
    device.generation.fetch_max(generation, Release);
}

/// Exit handlers run in reverse order, so one that is added at first use runs before those that
/// unregister the libraries which were there by then.
fn watch_for_exit() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn exiting() {
        EXITING.store(true, Relaxed);
    }
    if !WATCHING.swap(true, Relaxed) {
        // SAFETY: this library is never unmapped.
        unsafe { libc::atexit(exiting) };
    }
}

/// The file that a descriptor lies in.
fn file_of(descriptor: &Descriptor) -> &CStr {
    // SAFETY: `Dl_info` consists of pointers, and the name lasts while the file is loaded.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        match libc::dladdr(ptr::from_ref(descriptor).cast(), &mut info) {
            0 => c"a program",
            _ => clang::text(info.dli_fname),
        }
    }
}
