//! A cubin's C++ constructors and destructors, which NVIDIA's driver does not run.
//!
//! Clang gives each a variable that holds its address, and adds a kernel that calls every function
//! in an array. The host makes that array.

use std::ffi::{CStr, CString};

use tenon_abi::{LaunchDesc, MEMORY_DEVICE, status};
use tenon_formats::offload::{GpuImage, Vendor};

use crate::{Device, Error, Module, Result, Stream};

/// The names that belong to the constructors, or to the destructors.
struct Names {
    kernel: &'static CStr,
    prefix: &'static [u8],
    bounds: [&'static CStr; 2],
}

const CONSTRUCTORS: Names = Names {
    kernel: c"nvptx$device$init",
    prefix: b"__init_array_object_",
    bounds: [c"__init_array_start", c"__init_array_end"],
};
const DESTRUCTORS: Names = Names {
    kernel: c"nvptx$device$fini",
    prefix: b"__fini_array_object_",
    bounds: [c"__fini_array_start", c"__fini_array_end"],
};
const WORD: usize = size_of::<u64>();

impl Module {
    /// Runs the constructors of a cubin, and waits for them. It does nothing for another image.
    ///
    /// # Safety
    /// The module is that image, loaded on that device, and they have not run yet.
    pub unsafe fn run_nvptx_constructors(
        self,
        device: Device,
        image: &[u8],
        shared_size: u32,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.run_listed(device, image, shared_size, &CONSTRUCTORS) }
    }

    /// Runs the destructors of a cubin, and waits for them. It does nothing for another image.
    ///
    /// # Safety
    /// The module is that image, loaded on that device, and its variables are no longer used.
    pub unsafe fn run_nvptx_destructors(
        self,
        device: Device,
        image: &[u8],
        shared_size: u32,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.run_listed(device, image, shared_size, &DESTRUCTORS) }
    }

    /// Runs a kernel that has no parameters on one thread, with this much dynamic shared memory,
    /// and waits for it.
    ///
    /// # Safety
    /// It is sound to run now.
    pub unsafe fn run_once(self, name: &CStr, shared_size: u32) -> Result<()> {
        let desc = LaunchDesc { grid: [1; 3], block: [1; 3], shared_size, ..Default::default() };
        // SAFETY: the caller's promise; it is opened with no parameters.
        unsafe { self.open_kernel(name, &[], 0, 0)?.launch(Stream::BLOCKING, &desc) }
    }

    unsafe fn run_listed(
        self,
        device: Device,
        image: &[u8],
        shared_size: u32,
        names: &Names,
    ) -> Result<()> {
        let has_kernel =
            |it: &GpuImage<'_>| it.vendor == Vendor::Nvidia && it.has(names.kernel.to_bytes());
        let Some(image) = GpuImage::parse(image).ok().filter(has_kernel) else { return Ok(()) };
        let invalid = |message| Error { status: status::INVALID_IMAGE, message };
        let variables = image.by_priority(names.prefix).map_err(|why| invalid(why.to_string()))?;
        let array = device.allocate(MEMORY_DEVICE, variables.len() * WORD)?;
        let run = || {
            let mut end = array;
            for name in variables {
                let (variable, _) = self.global(&CString::new(name).unwrap_or_default())?;
                device.copy_within(Stream::BLOCKING, end, variable, WORD)?;
                end += WORD as u64;
            }
            for (name, value) in names.bounds.into_iter().zip([array, end]) {
                let (to, from) = (self.global(name)?.0, (&raw const value).cast());
                // SAFETY: the value is ours, and the copy is blocking.
                unsafe { device.upload(Stream::BLOCKING, to, from, WORD) }?;
            }
            // SAFETY: the caller's promise.
            unsafe { self.run_once(names.kernel, shared_size) }
        };
        // SAFETY: the launch was blocking, so nothing uses the array.
        run().and(unsafe { device.free(array) })
    }
}
