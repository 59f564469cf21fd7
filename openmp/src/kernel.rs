//! The kernels that are open on a device, by the host addresses of their regions.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenon_abi::{PARAM_VALUE, Param};
use tenon_capi_client as client;
use tenon_openmp_mapping::{MapType, ReadMostly};

use crate::clang::{self, ARGUMENTS_3, KernelArguments};
use crate::device::Device;
use crate::library::Library;
use crate::{gpu, registry};

#[derive(Debug, Default)]
pub struct Kernels(ReadMostly<FxHashMap<usize, Kernel>>);

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub handle: client::Kernel,
    /// Its first parameter is a pointer to the launch environment.
    pub takes_environment: bool,
    /// Nothing for a plain function.
    pub gpu: Option<gpu::Kernel>,
    /// The address of its library, and of its name there.
    library: usize,
    name: usize,
}

impl Kernel {
    pub fn name(&self) -> &CStr {
        // SAFETY: its library is open, since its region is being run.
        unsafe { clang::text(self.name as _) }
    }
}

impl Kernels {
    /// The kernel of a region, for which its library is loaded if need be. It is copied to
    /// `place`, since returning it in a `Result` would copy it piecemeal, twice.
    ///
    /// # Safety
    /// The compiler made the argument block for the entry.
    #[inline]
    pub unsafe fn get<'k>(
        &self,
        device: &Device,
        entry: usize,
        arguments: &KernelArguments,
        place: &'k mut Option<Kernel>,
    ) -> Result<&'k Kernel, String> {
        self.0.read(|kernels| kernels.get(&entry).map(|kernel| *place = Some(*kernel)));
        match place {
            Some(kernel) => Ok(kernel),
            None => {
                // SAFETY: the caller's promise.
                let kernel = unsafe { open(device, entry, arguments) }?;
                // What a racer opened in vain is closed with its module.
                Ok(place.insert(self.0.write(|kernels| *kernels.entry(entry).or_insert(kernel))))
            }
        }
    }

    pub fn forget(&self, library: &Library) {
        let address = ptr::from_ref(library).addr();
        self.0.write(|kernels| kernels.retain(|_, kernel| kernel.library != address));
    }
}

/// The libraries that have a region. There are several for one in a template or an inline function.
pub fn libraries_with(entry: usize) -> Vec<Arc<Library>> {
    let (mut libraries, _) = registry::libraries();
    libraries.retain(|library| library.kernels.contains_key(&entry));
    libraries
}

/// # Safety
/// As for [`Kernels::get`].
#[cold]
unsafe fn open(
    device: &Device,
    entry: usize,
    arguments: &KernelArguments,
) -> Result<Kernel, String> {
    let libraries = libraries_with(entry);
    let Some(library) = libraries.iter().find(|library| library.suits(device)) else {
        let (number, architecture) = (device.number, device.architecture().to_string_lossy());
        return Err(match libraries.first() {
            Some(it) => format!("{} has no image for device {number} ({architecture})", it.file),
            None => "its program or library has no image that can be used".into(),
        });
    };
    let loaded = library.load(device)?;
    let (name, image) = (&library.kernels[&entry], &library.images[loaded.image]);

    let takes_environment = arguments.version >= ARGUMENTS_3 || image.from_clang_18;
    // SAFETY: the caller's promise.
    let types = unsafe { clang::array(arguments.lists.types, arguments.count as usize) };
    let count = types.iter().filter(|&&bits| MapType(bits).has(MapType::ARGUMENT)).count();
    let size = (count as u32 + u32::from(takes_environment)) * 8;
    let word = |offset| Param { kind: PARAM_VALUE, offset, length: 8 };
    let words: Vec<_> = (0..size).step_by(8).map(word).collect();
    let handle = loaded.module.open_kernel(name, &words, size, 0).map_err(|e| device.failed(e))?;

    let gpu = loaded.gpu.as_ref().map(|gpu| gpu.kernel(device, name, handle)).transpose()?;
    let (library, name) = (Arc::as_ptr(library).addr(), name.as_ptr().addr());
    Ok(Kernel { handle, takes_environment, gpu, library, name })
}
