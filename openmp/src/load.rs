//! A library on one device: its variables in the data environment, its constructors and destructors.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tenon_abi::{CAP_GLOBALS, status};
use tenon_capi_client::{self as client, Module};
use tenon_formats::offload::Role;
use tenon_openmp_mapping::Origin;

use crate::context::Context;
use crate::device::{self, Device};
use crate::library::{Library, Symbol};
use crate::memory::{self, Access};
use crate::once::{Once, lock};
use crate::report::{fatal, warn};
use crate::{exit, gpu, limits, ompt, policy, settings};

/// Ends the name of a pointer through which device code reaches a variable of the host's.
const REFERENCE_SUFFIX: &[u8] = b"_decl_tgt_ref_ptr";

/// How far the loading has come.
#[derive(Debug, Default)]
pub struct Load {
    started: Once,
    /// Nothing while it may yet be tried. The library's memory is read only under this lock, and
    /// only if the library is not closed.
    outcome: Mutex<Option<Result<Arc<Loaded>, String>>>,
}

#[derive(Debug)]
pub struct Loaded {
    pub module: Module,
    /// Which of the library's images it is.
    pub image: usize,
    pub gpu: Option<gpu::Runtime>,
    /// The index of each variable's or function's symbol, and its address on the device.
    addresses: Vec<(usize, u64)>,
    destroyed: AtomicBool,
}

impl Load {
    pub fn loaded(&self) -> Option<Arc<Loaded>> {
        lock(&self.outcome).clone()?.ok()
    }

    /// Makes a failure last, unless another thread has succeeded meanwhile.
    pub fn give_up(&self, why: String) {
        lock(&self.outcome).get_or_insert(Err(why));
    }

    pub fn get(&self, library: &Library, device: &Device) -> Result<Arc<Loaded>, String> {
        let failed_for_good = matches!(*lock(&self.outcome), Some(Err(_)));
        if !self.started.is_done() && !failed_for_good {
            check_abilities(library, device)?;
            // Every racer asks the runtime, which loads once, and knows when waiting could deadlock.
            let (module, image) =
                library.program.load(device.handle).map_err(|e| device.failed(e))?;
            if !self.started.run(|| self.start(library, device, module, image)) {
                warn("another thread is still constructing a library's variables; not waiting");
            }
        }
        lock(&self.outcome).clone().unwrap_or_else(|| Err("its image has not been started".into()))
    }

    fn start(&self, library: &Library, device: &Device, module: Module, image: usize) {
        watch_for_exit(device);
        device.context.get_or_init(|| Context::of(device.handle).filter(|_| device.has_driver));
        let loaded = match Loaded::new(library, device, module, image) {
            Ok(loaded) => Arc::new(loaded),
            Err(error) => return self.give_up(device.failed(error)),
        };
        let mut outcome = lock(&self.outcome);
        if library.is_closed() || outcome.is_some() {
            drop(outcome);
            // A failure to free its storage changes nothing for the program.
            _ = loaded.gpu.as_ref().map(|gpu| gpu.free(device));
            return;
        }
        let declare =
            |&(index, address): &(usize, u64)| declare(&library.symbols[index], device, address);
        let declared = loaded.addresses.iter().try_for_each(declare);
        *outcome = Some(Ok(loaded.clone()));
        drop(outcome);
        ompt::image_loaded(device.number, &library.images[image].bytes, loaded.id());
        let constructed =
            || loaded.construct(library, device).map_err(|error| device.failed(error));
        if let Err(why) = declared.and_then(|()| constructed())
            && !library.is_closed()
            && device.gone().is_none()
        {
            unfit(library, device, &why);
        }
    }
}

fn check_abilities(library: &Library, device: &Device) -> Result<(), String> {
    if policy::requires_shared_memory() && !device::reaches_host(&device.info) {
        Err("the program requires unified_shared_memory, which the device lacks".into())
    } else if library.has_variables() && device.info.capabilities & CAP_GLOBALS == 0 {
        Err("it has `declare target` variables, and the device has no globals".into())
    } else {
        Ok(())
    }
}

/// Its kernels would run, with variables that are wrong or that the host cannot reach.
fn unfit(library: &Library, device: &Device, why: &str) -> ! {
    fatal(format_args!("the image of {} on device {} is unfit: {why}", library.file, device.number))
}

fn watch_for_exit(device: &Device) {
    static PLUGINS: Mutex<Vec<CString>> = Mutex::new(Vec::new());
    let mut plugins = lock(&PLUGINS);
    if device.has_driver && !plugins.contains(&device.plugin) {
        plugins.push(device.plugin.clone());
        exit::destroy_images_before_drivers();
    }
}

impl Loaded {
    /// Finds the symbols, and gives a GPU's device runtime what it needs.
    fn new(
        library: &Library,
        device: &Device,
        module: Module,
        image: usize,
    ) -> client::Result<Self> {
        let mut addresses = Vec::new();
        for (index, Symbol { role, size, name, .. }) in library.symbols.iter().enumerate() {
            if !matches!(role, Role::Variable | Role::Link | Role::Indirect) {
                continue;
            }
            let address = match module.global(name) {
                Ok((address, _)) if *role == Role::Indirect => memory::read_word(device, address)?,
                Ok((address, length)) if length == *size as u64 => address,
                // AddressSanitizer counts the red zone after a variable in the size of its symbol.
                Ok((address, length)) if length > *size as u64 && settings::is_sanitized() => {
                    address
                }
                Ok((_, length)) => {
                    let why = format!("{name:?} has {length} bytes there, {size} on the host");
                    unfit(library, device, &why)
                }
                Err(error) if error.status == status::NOT_FOUND => {
                    unfit(library, device, &error.message)
                }
                Err(error) => return Err(error),
            };
            addresses.push((index, address));
        }
        let source = &library.images[image];
        let kernels = library.kernels.values().map(|name| &**name);
        let start =
            |_| gpu::Runtime::start(device, module, &source.bytes, &library.symbols, kernels);
        let gpu = source.kind.gpu.map(start).transpose()?;
        limits::apply(device, gpu.as_ref());
        Ok(Self { module, image, gpu, addresses, destroyed: false.into() })
    }

    fn id(&self) -> u64 {
        self.module.0.addr() as u64
    }

    /// Clang 16 and 17 have an entry for each constructor. For later ones, a CPU's loader runs them.
    fn construct(&self, library: &Library, device: &Device) -> client::Result<()> {
        // SAFETY: they are the image's constructors, and this is its start.
        unsafe {
            if let Some(gpu) = &self.gpu {
                gpu.construct(device, self.module, &library.images[self.image].bytes)?;
            }
            names_of(library, Role::Constructor).try_for_each(|name| self.module.run_once(name, 0))
        }
    }

    /// Runs the destructors that are left to us, unless they have run.
    pub fn destroy(&self, library: &Library, device: &Device) -> client::Result<()> {
        if self.destroyed.swap(true, Relaxed) {
            return Ok(());
        }
        // SAFETY: they are the image's destructors, and its library or the process is ending.
        unsafe {
            let mut names = names_of(library, Role::Destructor).rev();
            names.try_for_each(|name| self.module.run_once(name, 0))?;
            let image = &library.images[self.image].bytes;
            self.gpu.iter().try_for_each(|gpu| gpu.destroy(device, self.module, image))
        }
    }

    /// Takes the variables out of the data environment, and frees what `new` allocated.
    pub fn remove(&self, library: &Library, device: &Device) -> client::Result<()> {
        for &(index, ours) in &self.addresses {
            // Only associated storage can refuse, and that is not ours.
            _ = device.table.unbind(library.symbols[index].host, |found| found.device == ours);
        }
        ompt::image_unloaded(device.number, self.id());
        self.gpu.iter().try_for_each(|gpu| gpu.free(device))
    }
}

fn names_of(library: &Library, role: Role) -> impl DoubleEndedIterator<Item = &CStr> {
    library.symbols.iter().filter(move |symbol| symbol.role == role).map(|symbol| &*symbol.name)
}

/// Makes a symbol present on a device. Its library must not be closed meanwhile.
fn declare(symbol: &Symbol, device: &Device, address: u64) -> Result<(), String> {
    // A function is only ever translated, and may be shorter than the entry says.
    let size = if symbol.role == Role::Indirect { 1 } else { symbol.size };
    let host = symbol.host..symbol.host + size;
    // SAFETY: it only frees what a library that was closed left mapped at this address.
    let access = unsafe { Access::blocking(device, None) };
    device.table.discard(&access, host.clone()).map_err(|fault| fault.to_string())?;
    // Of several libraries that define one weak variable, the first keeps it.
    _ = device.table.bind(host, address, Origin::Declared, symbol.name.as_ptr() as usize);

    if device.shares_memory() && symbol.name.to_bytes().ends_with(REFERENCE_SUFFIX) {
        // SAFETY: it is a pointer in the library, which is still open.
        memory::write_words(device, address, &[unsafe { *(symbol.host as *const u64) }])?;
    }
    Ok(())
}
