//! One executable or shared library that offloads.
//!
//! Its kernels are the runtime's to find, by host address. What is left for us is to put its
//! `declare target` variables in each device's data environment.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use tenon_formats::image::{self, Format};
use tenon_formats::offload::{self, Binary, Role};
use tenon_openmp_mapping::Origin;

use crate::clang::{self, Descriptor};
use crate::device::Device;
use crate::memory::Access;
use crate::once::{Once, lock};
use crate::report::{fatal, warn};
use crate::{ompt, policy, tenon};

/// Ends the name of a pointer through which device code reaches a variable of the host's.
const REFERENCE_SUFFIX: &[u8] = b"_decl_tgt_ref_ptr";

#[derive(Debug)]
pub struct Library {
    program: tenon::Program,
    /// Copies, since one thread may be loading them while another closes the library.
    images: Vec<Box<[u8]>>,
    /// The entries that are not kernels.
    symbols: Vec<Symbol>,
    /// By device number.
    loads: OnceLock<Box<[Load]>>,
    closed: AtomicBool,
}

#[derive(Debug)]
struct Symbol {
    role: Role,
    host: usize,
    size: usize,
    name: CString,
}

#[derive(Debug, Default)]
struct Load {
    once: Once,
    /// The library's memory is read only under this lock, and only if it is not closed.
    loaded: Mutex<Option<Loaded>>,
}

/// The library on one device.
#[derive(Clone, Debug)]
struct Loaded {
    module: tenon::Module,
    image: usize,
    /// The index of each variable's or function's symbol, and its address on the device.
    addresses: Vec<(usize, u64)>,
    constructors: Vec<tenon::Kernel>,
    destructors: Vec<tenon::Kernel>,
}

impl Library {
    /// Records a library with the runtime, or says why it is refused. Nothing is loaded.
    ///
    /// # Safety
    /// The descriptor's pointers are valid.
    pub unsafe fn register(descriptor: &Descriptor) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        let (images, table) = unsafe { (cpu_images(descriptor)?, descriptor.entries.bytes()) };
        let (mut kernels, mut symbols, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        for entry in offload::entries(table).map_err(|error| error.to_string())? {
            // SAFETY: the caller's promise.
            let name = unsafe { clang::text(entry.name as _) };
            let (role, host, size) = (entry.role, entry.address as usize, entry.size as usize);
            match role {
                Role::Requires(clauses) => policy::require(clauses),
                // That language's runtime gets a registration of its own.
                Role::OtherLanguage(_) => {}
                // Only code for a GPU looks calls up in these.
                Role::VirtualTable => {}
                Role::Unknown(flags) => {
                    return Err(format!("the entry {name:?} has the unknown flags {flags:#x}"));
                }
                // A template has an entry from each file that uses it.
                _ if !seen.insert((host, name)) => {}
                Role::Kernel => kernels.push((host, name)),
                _ => symbols.push(Symbol { role, host, size, name: name.into() }),
            }
        }
        let borrowed: Vec<&[u8]> = images.iter().map(|image| &**image).collect();
        // SAFETY: every call on the program is made through the library, which owns the images,
        // or from the library's own code.
        let program = unsafe { tenon::Program::register(&borrowed, &kernels) }?;
        Ok(Self { program, images, symbols, loads: OnceLock::new(), closed: false.into() })
    }

    /// Loads the library on a device, unless that can wait for the first of its kernels to run.
    pub fn prepare(&self, device: &Device) {
        if self.symbols.is_empty() && !ompt::has_tool() {
            return;
        }
        let loads = self.loads.get_or_init(|| (0..device.host).map(|_| Load::default()).collect());
        let load = &loads[device.number as usize];
        if load.once.is_done() {
            return;
        }
        // Racers all do the part that calls the loader, so that none waits for it.
        let found = self.program.load(device.handle).map(|module| self.look_up(module, device));
        let finished = load.once.run(|| {
            let failure = found.map(|found| found.and_then(|it| self.start(it, load, device)));
            let number = device.number;
            match failure {
                _ if self.closed.load(SeqCst) => {}
                Err(why) => warn(format_args!("cannot load an image on device {number}: {why}")),
                // Its kernels would run, and use variables that the host cannot reach.
                Ok(Err(why)) => fatal(format_args!("an image on device {number} is unfit: {why}")),
                Ok(Ok(())) => {}
            }
        });
        if !finished {
            warn("another thread is still constructing a library's device variables; not waiting");
        }
    }

    fn look_up(
        &self,
        (module, image): (tenon::Module, usize),
        device: &Device,
    ) -> tenon::Result<Loaded> {
        let (mut addresses, mut constructors, mut destructors) = (vec![], vec![], vec![]);
        for (index, Symbol { role, size, name, .. }) in self.symbols.iter().enumerate() {
            match role {
                Role::Constructor => constructors.push(module.procedure(name)?),
                Role::Destructor => destructors.push(module.procedure(name)?),
                Role::Indirect => {
                    addresses.push((index, device.handle.read_word(module.global(name)?.0)?));
                }
                _ => match module.global(name)? {
                    (address, length) if length == *size as u64 => addresses.push((index, address)),
                    (_, length) => {
                        return Err(format!(
                            "{name:?} has {length} bytes there, {size} on the host"
                        ));
                    }
                },
            }
        }
        Ok(Loaded { module, image, addresses, constructors, destructors })
    }

    fn start(&self, found: Loaded, load: &Load, device: &Device) -> tenon::Result<()> {
        let mut loaded = lock(&load.loaded);
        if self.closed.load(SeqCst) {
            return Ok(());
        }
        for &(index, address) in &found.addresses {
            self.symbols[index].declare(device, address)?;
        }
        *loaded = Some(found.clone());
        drop(loaded);
        ompt::image_loaded(device.number, &self.images[found.image], found.module.id());
        found.constructors.iter().try_for_each(|constructor| constructor.run())
    }

    /// Runs the destructors that an image from clang 16 leaves to us. Unless the process is
    /// `exiting`, when other threads may still be using it, the library then leaves every device.
    pub fn close(&self, devices: &[Device], exiting: bool) -> tenon::Result<()> {
        self.closed.store(!exiting, SeqCst);
        for (load, device) in self.loads.get().into_iter().flatten().zip(devices) {
            let Some(loaded) = lock(&load.loaded).take() else { continue };
            loaded.destructors.iter().rev().try_for_each(|destructor| destructor.run())?;
            if exiting {
                continue;
            }
            for &(index, ours) in &loaded.addresses {
                device.table.unbind(self.symbols[index].host, |_, address| address == ours);
            }
            ompt::image_unloaded(device.number, loaded.module.id());
        }
        if exiting { Ok(()) } else { self.program.unregister() }
    }
}

impl Symbol {
    /// Makes the symbol present on a device. Its library must not be closed meanwhile.
    fn declare(&self, device: &Device, address: u64) -> tenon::Result<()> {
        // A function is only ever translated, and may be shorter than the entry says.
        let host = self.host..self.host + if self.role == Role::Indirect { 1 } else { self.size };
        // SAFETY: it only frees what a library that was closed left mapped at this address.
        let access = unsafe { Access::new(device, None) };
        device.table.discard(&access, host.clone()).map_err(|fault| fault.to_string())?;
        // Of several libraries that define one weak variable, the first keeps it.
        let _ = device.table.bind(host, address, Origin::Declared);

        if policy::memory_is_shared() && self.name.to_bytes().ends_with(REFERENCE_SUFFIX) {
            // SAFETY: it is a pointer in the library, which is still open.
            device.handle.write_word(address, unsafe { *(self.host as *const u64) })?;
        }
        Ok(())
    }
}

/// Copies of the images that are not for a GPU, out of their containers.
///
/// # Safety
/// The descriptor's pointers are valid.
unsafe fn cpu_images(descriptor: &Descriptor) -> Result<Vec<Box<[u8]>>, String> {
    let (mut images, mut refused) = (Vec::new(), Vec::new());
    // SAFETY: the caller's promise.
    for image in unsafe { clang::array(descriptor.images, descriptor.image_count.max(0) as usize) }
    {
        // SAFETY: the caller's promise.
        match cpu_image(unsafe { image.bytes.bytes() }) {
            Ok(bytes) => images.push(bytes.into()),
            Err(why) => refused.push(why),
        }
    }
    if images.is_empty() {
        return Err(if refused.is_empty() { "it has no image".into() } else { refused.join("; ") });
    }
    refused.iter().for_each(|why| warn(format_args!("{why}; using the image for the CPU")));
    Ok(images)
}

fn cpu_image(mut bytes: &[u8]) -> Result<&[u8], String> {
    let mut target = String::new();
    if Binary::has_magic(bytes) {
        let binary = Binary::parse(bytes).map_err(|error| error.to_string())?;
        target = format!(" for {} {}", binary.triple, binary.architecture).trim_end().into();
        bytes = binary.image;
    }
    match image::identify(bytes) {
        Some(Format::CpuFunction | Format::CpuGrid) => Ok(bytes),
        Some(format) => Err(format!(
            "a GPU image ({}{target}) is refused, since OpenMP runs only on the CPU device so far",
            format.name()
        )),
        None => match tenon_formats::cpu_image::check(bytes) {
            Ok(_) => Ok(bytes),
            Err(why) => {
                Err(format!("an image{target} is refused as not for the CPU device: {why}"))
            }
        },
    }
}
