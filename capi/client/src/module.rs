//! Modules, kernels and launches.

use std::ffi::CStr;

use tenon_abi::{KernelDesc, KernelInfo, LaunchDesc, Param};
use tenon_capi_sys as sys;

use crate::{Device, Kernel, Module, Result, Stream, call, call_for};

impl Device {
    /// Loads an image.
    ///
    /// # Safety
    /// The image's constructors may run, so it is trusted code.
    pub unsafe fn load(self, image: &[u8]) -> Result<Module> {
        let (start, length) = (image.as_ptr().cast(), image.len() as u64);
        // SAFETY: the caller's promise; the image is readable, and the output writable.
        call_for(|module, error| unsafe {
            sys::tenon_module_load(self.0, start, length, 0, module, error)
        })
        .map(Module)
    }
}

impl Module {
    /// Unloads the module, and closes its kernels.
    ///
    /// # Safety
    /// No unfinished work uses it.
    pub unsafe fn unload(self) -> Result<()> {
        // SAFETY: the caller's promise.
        call(|error| unsafe { sys::tenon_module_unload(self.0, error) })
    }

    /// A global's address and size.
    pub fn global(self, name: &CStr) -> Result<(u64, u64)> {
        let (mut address, mut length) = (0, 0);
        // SAFETY: the outputs are writable.
        call(|error| unsafe {
            sys::tenon_global_find(self.0, name.as_ptr(), &mut address, &mut length, error)
        })?;
        Ok((address, length))
    }

    /// Opens a kernel, which lasts as long as the module.
    pub fn open_kernel(
        self,
        name: &CStr,
        params: &[Param],
        args_size: u32,
        flags: u32,
    ) -> Result<Kernel> {
        let desc = KernelDesc {
            flags,
            name: name.as_ptr(),
            params: params.as_ptr(),
            param_count: params.len() as u32,
            param_stride: size_of::<Param>() as u32,
            args_size,
            ..Default::default()
        };
        // SAFETY: the description is whole, and the output is writable.
        call_for(|kernel, error| unsafe { sys::tenon_kernel_open(self.0, &desc, kernel, error) })
            .map(Kernel)
    }
}

impl Kernel {
    /// The kernel's limits, when each block has this much dynamic shared memory.
    pub fn describe(self, shared_size: u32) -> Result<KernelInfo> {
        // SAFETY: the default states its own size.
        call_for(|info, error| unsafe {
            sys::tenon_kernel_describe(self.0, shared_size, info, error)
        })
    }

    /// Launches the kernel.
    ///
    /// # Safety
    /// `desc` points to the arguments that the kernel expects.
    #[inline(always)]
    pub unsafe fn launch(self, stream: Stream, desc: &LaunchDesc) -> Result<()> {
        // SAFETY: the caller's promise.
        call(|error| unsafe { sys::tenon_launch(self.0, stream.0, desc, error) })
    }
}
