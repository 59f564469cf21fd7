//! Kernels and launches. A launch takes no lock and allocates nothing.

use std::ffi::{c_int, c_void};
use std::ptr;

use tenon_plugin_support::image::{check_signature, lookup_failure};
use tenon_plugin_support::{Handle, KernelLimits};
use tenon_sdk::{KernelInfo, Kernels, Launch, Result, Signature};

use crate::device::Gpu;
use crate::driver::api::*;
use crate::module::Module;
use crate::stream::Stream;

/// AMD states no limit. This is the one that CUDA long had, which ported code relies on.
pub const MAX_ARGS_SIZE: usize = 4096;

pub struct Kernel {
    function: Handle,
    limits: KernelLimits,
    /// Where the last parameter ends.
    args_size: usize,
    /// Whether the description is known to be right, so that HIP reads no further than it says.
    checked: bool,
}

impl Kernels for Gpu {
    type Kernel = Kernel;

    fn open_kernel(&self, module: &Module, signature: &Signature) -> Result<Kernel> {
        let (mut function, name) = (ptr::null_mut(), signature.name());
        // SAFETY: the module is live, and the pointer is to a local.
        let found = self.context.call(|hip| unsafe {
            hip.hipModuleGetFunction(&mut function, module.handle.0, name.as_ptr())
        });
        found.map_err(|error| lookup_failure(error, "kernel", name))?;
        Ok(Kernel {
            checked: check_signature(module.contents.as_ref(), signature)?.is_some(),
            function: Handle(function),
            limits: self.limits(function)?,
            args_size: signature.unpadded_size() as usize,
        })
    }

    #[inline]
    unsafe fn launch(&self, stream: &Stream, kernel: &Kernel, launch: &Launch) -> Result<()> {
        kernel.limits.check(launch)?;
        let aligned = launch.args.is_empty() || launch.args.as_ptr().cast::<u64>().is_aligned();
        // SAFETY: the caller vouches for the kernel, and a checked one reads only its arguments.
        unsafe {
            match kernel.checked && aligned {
                true => self.queue(stream, kernel, launch, launch.args.as_ptr()),
                false => self.queue_a_copy(stream, kernel, launch),
            }
        }
    }

    fn kernel_info(&self, kernel: &Kernel) -> Result<KernelInfo> {
        Ok(kernel.limits.info())
    }

    fn suggest_block_threads(&self, kernel: &Kernel, shared_size: u32) -> Result<u32> {
        let (function, shared) = (kernel.function.0, shared_size as usize);
        let (limit, mut threads) = (kernel.limits.block_threads as c_int, 0);
        // SAFETY: the function is live, and the pointers are to a temporary and a local.
        self.context.call(|hip| unsafe {
            hip.hipModuleOccupancyMaxPotentialBlockSize(
                &mut 0,
                &mut threads,
                function,
                shared,
                limit,
            )
        })?;
        Ok(threads as u32)
    }
}

impl Gpu {
    /// HIP reads each argument as the type that the kernel's metadata says, so the buffer must be
    /// aligned, and long enough even if the description is wrong.
    #[inline(never)]
    unsafe fn queue_a_copy(&self, stream: &Stream, kernel: &Kernel, launch: &Launch) -> Result<()> {
        #[repr(align(16))]
        struct Aligned([u8; MAX_ARGS_SIZE]);

        let mut args = Aligned([0; MAX_ARGS_SIZE]);
        args.0[..launch.args.len()].copy_from_slice(launch.args);
        // SAFETY: the caller vouches for the kernel, and the buffer has the largest size.
        unsafe { self.queue(stream, kernel, launch, args.0.as_ptr()) }
    }

    #[inline]
    unsafe fn queue(
        &self,
        stream: &Stream,
        kernel: &Kernel,
        launch: &Launch,
        args: *const u8,
    ) -> Result<()> {
        let mut size = kernel.args_size;
        // HIP demands this order.
        let mut extra = [
            HIP_LAUNCH_PARAM_BUFFER_POINTER as *mut c_void,
            args.cast_mut().cast(),
            HIP_LAUNCH_PARAM_BUFFER_SIZE as *mut c_void,
            (&raw mut size).cast(),
            HIP_LAUNCH_PARAM_END as *mut c_void,
        ];
        let (params, extra) = (ptr::null_mut(), extra.as_mut_ptr());
        // The SDK has held the grid to the device's limits, which fit an `int`.
        let ([x, y, z], [w, h, d]) = (launch.grid.map(|blocks| blocks as u32), launch.block);
        let (function, shared, stream) = (kernel.function.0, launch.shared_size, stream.raw());
        // SAFETY: the caller vouches for the kernel and the arguments, which HIP copies at once.
        self.context.call(|hip| unsafe {
            hip.hipModuleLaunchKernel(function, x, y, z, w, h, d, shared, stream, params, extra)
        })
    }

    fn limits(&self, function: hipFunction_t) -> Result<KernelLimits> {
        let (mut threads, mut declared) = (0, 0);
        for (which, value) in [
            (HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &mut threads),
            (HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &mut declared),
        ] {
            // SAFETY: the function is live, and the pointer is to a local.
            self.context.call(|hip| unsafe { hip.hipFuncGetAttribute(value, which, function) })?;
        }
        let shared_size = self.shared_size.saturating_sub(declared as u32);
        Ok(KernelLimits { block_threads: threads as u32, shared_size })
    }
}
