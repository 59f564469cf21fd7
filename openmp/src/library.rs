//! One executable or shared library that offloads.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_int};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};

use tenon_capi_client as client;
use tenon_formats::offload::{self, Role};

use crate::clang::{self, Descriptor};
use crate::device::Device;
use crate::image::{self, Image};
use crate::load::{Load, Loaded};
use crate::once::lock;
use crate::program::Program;
use crate::report::warn;
use crate::{ompt, policy};

#[derive(Debug)]
pub struct Library {
    /// Its file's name, for messages.
    pub file: String,
    pub program: Program,
    pub images: Vec<Image>,
    /// The entries that are not kernels.
    pub symbols: Vec<Symbol>,
    /// Each kernel's name, by its host address.
    pub kernels: BTreeMap<usize, CString>,
    /// The devices that take one of its images, once they have been looked for.
    pub takers: OnceLock<Vec<client::Device>>,
    /// By device number.
    loads: Mutex<BTreeMap<c_int, Arc<Load>>>,
    closed: AtomicBool,
}

#[derive(Debug)]
pub struct Symbol {
    pub role: Role,
    pub host: usize,
    pub size: usize,
    pub name: CString,
}

/// What a device is about to be used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Construct,
    Routine,
}

impl Library {
    /// Records a library with the runtime, or says why it is refused. Nothing is loaded.
    ///
    /// # Safety
    /// The descriptor's pointers are valid.
    pub unsafe fn register(descriptor: &Descriptor, file: &str) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        let (images, table) = unsafe { (image::runnable(descriptor)?, descriptor.entries.bytes()) };
        let (mut kernels, mut symbols, mut seen) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
        for entry in offload::entries(table).map_err(|error| error.to_string())? {
            // SAFETY: the caller's promise.
            let name: &CStr = unsafe { clang::text(entry.name as _) };
            let (role, host, size) = (entry.role, entry.address as usize, entry.size as usize);
            match role {
                Role::Requires(clauses) => policy::require(clauses),
                // That language's runtime gets a registration of its own.
                Role::OtherLanguage(_) => {}
                Role::Unknown(flags) => {
                    return Err(format!("the entry {name:?} has the unknown flags {flags:#x}"));
                }
                // A template has an entry from each file that uses it.
                _ if !seen.insert((host, name)) => {}
                Role::Kernel => _ = kernels.entry(host).or_insert_with(|| name.into()),
                _ => symbols.push(Symbol { role, host, size, name: name.into() }),
            }
        }
        // SAFETY: every call on the program is made through the library, which owns the images.
        let program = unsafe { Program::register(images.iter().map(|image| &*image.bytes)) }?;
        let (takers, loads, closed) = (OnceLock::new(), Mutex::default(), false.into());
        Ok(Self { file: file.into(), program, images, symbols, kernels, takers, loads, closed })
    }

    pub fn suits(&self, device: &Device) -> bool {
        self.takers.get().is_some_and(|takers| takers.contains(&device.handle))
    }

    pub fn has_variables(&self) -> bool {
        self.symbols.iter().any(|symbol| matches!(symbol.role, Role::Variable | Role::Link))
    }

    pub fn declares(&self, host: usize) -> bool {
        self.symbols.iter().any(|symbol| symbol.host == host)
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(SeqCst)
    }

    fn load_on(&self, device: &Device) -> Arc<Load> {
        lock(&self.loads).entry(device.number).or_default().clone()
    }

    /// The library on a device, which is loaded and started if need be.
    pub fn load(&self, device: &Device) -> Result<Arc<Loaded>, String> {
        self.load_on(device).get(self, device)
    }

    /// Loads the library on a device, unless that can wait for the first of its kernels to run.
    /// Gives false if it should be tried again at the device's next use.
    pub fn prepare(&self, device: &Device, purpose: Purpose) -> bool {
        // A driver's exit handlers date from its first load. The earlier that is, the more of the
        // program's static destructors run before them, and can still use the device.
        let can_wait = self.symbols.is_empty() && !device.has_driver && !ompt::has_tool();
        if can_wait || !self.suits(device) {
            return true;
        }
        let Err(why) = self.load(device) else { return true };
        if self.is_closed() || device.gone().is_some() {
            return true;
        }
        let (file, number) = (&self.file, device.number);
        warn(format_args!("cannot load the image of {file} on device {number}: {why}"));
        // From here on, updates of its variables do nothing. An image that loaded later would miss
        // them, so its regions must stay on the host.
        if purpose == Purpose::Construct && self.has_variables() {
            self.load_on(device).give_up(why);
        }
        purpose == Purpose::Construct
    }

    /// Runs the destructors on a device, unless they have run.
    pub fn destroy(&self, device: &Device) {
        let load = lock(&self.loads).get(&device.number).cloned();
        if let Some(loaded) = load.and_then(|load| load.loaded()) {
            self.warn_if_failed(device, loaded.destroy(self, device));
        }
    }

    /// Runs the destructors, and takes the library off every device.
    pub fn close(&self, devices: &[&Device]) {
        self.closed.store(true, SeqCst);
        for device in devices {
            self.destroy(device);
            device.kernels.forget(self);
            let load = lock(&self.loads).remove(&device.number);
            if let Some(loaded) = load.and_then(|load| load.loaded()) {
                self.warn_if_failed(device, loaded.remove(self, device));
            }
        }
        if let Err(why) = self.program.unregister() {
            warn(format_args!("cannot unload the images of {}: {why}", self.file));
        }
    }

    fn warn_if_failed(&self, device: &Device, outcome: client::Result<()>) {
        if let Err(why) = outcome.map_err(|error| device.failed(error))
            && device.gone().is_none()
        {
            let (file, number) = (&self.file, device.number);
            warn(format_args!("cannot end the image of {file} on device {number}: {why}"));
        }
    }
}
