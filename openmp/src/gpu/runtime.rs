//! The host's part in starting and ending the device runtime that is linked into a GPU image.

use std::collections::BTreeMap;
use std::ffi::CStr;

use tenon_abi::{MEMORY_DEVICE, status};
use tenon_capi_client::{self as client, Error, Module, Result, Stream};
use tenon_formats::offload::{GpuImage, KernelEnvironment, Role, Vendor};

use super::shape::{self, Kernel};
use crate::device::Device;
use crate::library::Symbol;
use crate::memory::{read_word, write_words};
use crate::{discovery, settings};

const ENVIRONMENT: &CStr = c"__omp_rtl_device_environment";
/// The address and the size of the memory behind `malloc`, on AMD GPUs with clang 18 to 21.
const HEAP: &CStr = c"__omp_rtl_device_memory_pool";
const DEFAULT_HEAP_SIZE: u64 = 512 << 20;
const AMD_CONSTRUCTORS: &CStr = c"amdgcn.device.init";
const AMD_DESTRUCTORS: &CStr = c"amdgcn.device.fini";
const WORD: usize = size_of::<u64>();

/// `__omp_rtl_device_environment`. Clang 16 and 17 have only its first four fields.
#[repr(C)]
struct Environment {
    debug_kind: u32,
    device_count: u32,
    device_number: u32,
    dynamic_shared_size: u32,
    clock_frequency: u64,
    indirect_table: u64,
    indirect_count: u64,
    resident_warps: u64,
}

/// Where the memory behind `malloc` comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heap {
    Drivers,
    Ours,
    /// It is a part of the image, if there is any.
    Fixed,
}

/// One image's device runtime on one device.
#[derive(Debug)]
pub struct Runtime {
    vendor: Vendor,
    pub heap: Heap,
    /// Some kernel has a stack whose size the compiler does not know.
    pub has_dynamic_stack: bool,
    /// By name; or why the kernel cannot be launched.
    kernels: BTreeMap<Box<CStr>, std::result::Result<KernelEnvironment, String>>,
    /// The heap and the table of indirect calls.
    allocations: Vec<u64>,
}

impl Runtime {
    pub fn start<'a>(
        device: &Device,
        module: Module,
        image: &[u8],
        symbols: &[Symbol],
        kernels: impl Iterator<Item = &'a CStr>,
    ) -> Result<Self> {
        let invalid = |message| Error { status: status::INVALID_IMAGE, message };
        let image = GpuImage::parse(image).map_err(|why| invalid(why.to_string()))?;
        let describe = |name: &CStr| {
            (name.into(), image.kernel(name.to_bytes()).map_err(|why| format!("{name:?}: {why}")))
        };
        let kernels = kernels.map(describe).collect();
        let heap = match image.vendor {
            Vendor::Nvidia => Heap::Drivers,
            Vendor::Amd if image.has(HEAP.to_bytes()) => Heap::Ours,
            Vendor::Amd => Heap::Fixed,
        };
        let (vendor, has_dynamic_stack) = (image.vendor, image.has_dynamic_stack());
        let mut runtime =
            Self { vendor, heap, has_dynamic_stack, kernels, allocations: Vec::new() };
        let mut fill = || {
            if let Some(environment) = find_optional(module, &image, ENVIRONMENT)? {
                let calls = indirect_calls(device, module, &image, symbols)?;
                runtime.write_environment(device, environment, calls.as_flattened())?;
            }
            if heap == Heap::Ours {
                runtime.make_heap(device, module)?;
            }
            Ok(())
        };
        match fill() {
            Ok(()) => Ok(runtime),
            Err(error) => Err(error).inspect_err(|_| _ = runtime.free(device)),
        }
    }

    fn allocate(&mut self, device: &Device, size: usize) -> Result<u64> {
        device.pool.allocate_apart(MEMORY_DEVICE, size).inspect(|&at| self.allocations.push(at))
    }

    fn write_environment(
        &mut self,
        device: &Device,
        (address, size): (u64, u64),
        calls: &[u64],
    ) -> Result<()> {
        let indirect_table = self.allocate(device, size_of_val(calls))?;
        write_words(device, indirect_table, calls)?;
        let (info, settings) = (&device.info, settings::get());
        let warps = info.max_resident_threads / shape::warp_size(device, self.vendor);
        let environment = Environment {
            debug_kind: settings.device_debug,
            device_count: discovery::known().len() as u32,
            device_number: device.number as u32,
            dynamic_shared_size: device.least_shared_size(),
            clock_frequency: info.timer_frequency,
            indirect_table,
            indirect_count: calls.len() as u64 / 2,
            resident_warps: u64::from(info.compute_units) * u64::from(warps),
        };
        let size = size_of::<Environment>().min(size as usize);
        // SAFETY: the struct has no padding, and the copy is blocking.
        unsafe {
            device.handle.upload(Stream::BLOCKING, address, (&raw const environment).cast(), size)
        }
    }

    /// Every image has a heap of its own, whether or not it allocates. So unless the user has stated
    /// a size, each leaves most of the free memory to the others and to the program.
    fn make_heap(&mut self, device: &Device, module: Module) -> Result<()> {
        let modest = || DEFAULT_HEAP_SIZE.min(free_memory(device) / 4);
        let size = settings::get().heap_size.unwrap_or_else(modest);
        let heap = self.allocate(device, size as usize).map_err(|error| {
            let message = format!("no heap of {size} bytes (see LIBOMPTARGET_HEAP_SIZE): {error}");
            Error { message, ..error }
        })?;
        write_words(device, module.global(HEAP)?.0, &[heap, size])
    }

    pub fn kernel(
        &self,
        device: &Device,
        name: &CStr,
        handle: client::Kernel,
    ) -> std::result::Result<Kernel, String> {
        let limit = match handle.describe(0) {
            Ok(info) => info.max_block_threads,
            Err(error) if error.status == status::UNSUPPORTED => device.info.max_block_threads,
            Err(error) => return Err(device.failed(error)),
        };
        Ok(Kernel::new(device, self.vendor, self.kernels[name].clone()?, limit))
    }

    /// # Safety
    /// The module is that image on that device, and its constructors have not run.
    pub unsafe fn construct(&self, device: &Device, module: Module, image: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.vendor {
                Vendor::Nvidia => {
                    module.run_nvptx_constructors(device.handle, image, device.least_shared_size())
                }
                Vendor::Amd => run_if_defined(device, module, image, AMD_CONSTRUCTORS),
            }
        }
    }

    /// # Safety
    /// The module is that image on that device, and its variables are no longer used.
    pub unsafe fn destroy(&self, device: &Device, module: Module, image: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.vendor {
                Vendor::Nvidia => {
                    module.run_nvptx_destructors(device.handle, image, device.least_shared_size())
                }
                Vendor::Amd => run_if_defined(device, module, image, AMD_DESTRUCTORS),
            }
        }
    }

    /// Frees its device memory, once none of its kernels can run any more.
    pub fn free(&self, device: &Device) -> Result<()> {
        // SAFETY: only the image's kernels use it.
        self.allocations.iter().try_for_each(|&address| unsafe { device.handle.free(address) })
    }
}

/// The address and the size of a global that the optimiser may have removed.
fn find_optional(module: Module, image: &GpuImage<'_>, name: &CStr) -> Result<Option<(u64, u64)>> {
    match image.has(name.to_bytes()).then(|| module.global(name)).transpose() {
        Err(error) if error.status == status::NOT_FOUND => Ok(None),
        found => found,
    }
}

/// # Safety
/// As for [`Module::run_once`].
unsafe fn run_if_defined(
    device: &Device,
    module: Module,
    image: &[u8],
    kernel: &CStr,
) -> Result<()> {
    let defined = GpuImage::parse(image).is_ok_and(|image| image.has(kernel.to_bytes()));
    // SAFETY: the caller's promise.
    if defined { unsafe { module.run_once(kernel, device.least_shared_size()) } } else { Ok(()) }
}

/// The bytes that are free, or all of the device's if its plugin cannot tell.
fn free_memory(device: &Device) -> u64 {
    // SAFETY: the default states its own size.
    let ask = |info, error| unsafe {
        tenon_capi_sys::tenon_device_memory_info(device.handle.0, info, error)
    };
    client::call_for(ask).map_or(device.info.memory_size, |info| info.free_size)
}

/// The host's and the device's address of each `indirect` function, and of each slot of a virtual
/// table, sorted for the device runtime's binary search.
fn indirect_calls(
    device: &Device,
    module: Module,
    image: &GpuImage<'_>,
    symbols: &[Symbol],
) -> Result<Vec<[u64; 2]>> {
    let mut pairs = Vec::new();
    for Symbol { role, host, size, name } in symbols {
        if matches!(role, Role::Indirect | Role::VirtualTable)
            && let Some((variable, _)) = find_optional(module, image, name)?
        {
            let target = read_word(device, variable)?;
            let pair = |offset| [(host + offset) as u64, target + offset as u64];
            pairs.extend((0..*size).step_by(WORD).map(pair));
        }
    }
    pairs.sort_unstable();
    Ok(pairs)
}
