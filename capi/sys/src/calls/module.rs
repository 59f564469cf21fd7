//! Modules, kernels and launches.

use core::ffi::{c_char, c_void};

use tenon_abi::{
    Device, Error, Kernel, KernelDesc, KernelInfo, LaunchDesc, Module, Status, Stream,
};

unsafe extern "C" {
    /// Loads an image, which may be overwritten once the call returns. No flag is defined.
    pub fn tenon_module_load(
        device: *mut Device,
        image: *const c_void,
        length: u64,
        flags: u32,
        module: *mut *mut Module,
        error: *mut Error,
    ) -> Status;

    /// Unloads a module that no unfinished work uses, and closes its kernels.
    pub fn tenon_module_unload(module: *mut Module, error: *mut Error) -> Status;

    /// Finds a module's global variable, which can then be copied to and from.
    pub fn tenon_global_find(
        module: *mut Module,
        name: *const c_char,
        address: *mut u64,
        length: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Opens a module's kernel, given its name and parameters.
    ///
    /// With `KERNEL_PACKED_ARGS`, since 1.2, the parameters come from the image instead. A plugin
    /// for an earlier version, or an image that does not tell them, gives `UNSUPPORTED`.
    pub fn tenon_kernel_open(
        module: *mut Module,
        desc: *const KernelDesc,
        kernel: *mut *mut Kernel,
        error: *mut Error,
    ) -> Status;

    /// Closes a kernel that no unfinished work uses.
    pub fn tenon_kernel_close(kernel: *mut Kernel, error: *mut Error) -> Status;

    /// Gives a kernel's own limits, and the block size that suits it when each block has
    /// `shared_size` bytes of dynamic shared memory. Set `info->size` first. Since 1.1: a plugin for
    /// 1.0 gives `UNSUPPORTED`.
    ///
    /// A `shared_size` past the kernel's limit gives `INVALID_ARGUMENT`.
    pub fn tenon_kernel_describe(
        kernel: *mut Kernel,
        shared_size: u32,
        info: *mut KernelInfo,
        error: *mut Error,
    ) -> Status;

    /// Launches a kernel. The arguments are captured before the call returns.
    ///
    /// Unless the device has `CAP_HOST_POINTERS`, a `PARAM_POINTER` argument that is neither 0 nor
    /// in (or just past) an allocation or a global gives `INVALID_ARGUMENT`.
    pub fn tenon_launch(
        kernel: *mut Kernel,
        stream: *mut Stream,
        desc: *const LaunchDesc,
        error: *mut Error,
    ) -> Status;
}
