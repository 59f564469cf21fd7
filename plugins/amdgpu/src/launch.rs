//! Kernels and launches. A launch allocates nothing.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;

use tenon_formats::image::{self, HiddenArgs};
use tenon_plugin_support::image::{check_signature, layout, lookup_failure, unknown_layout};
use tenon_plugin_support::{Handle, KernelLimits};
use tenon_sdk::{Error, KernelInfo, Kernels, Launch, Result, Signature, status};

use crate::device::Gpu;
use crate::driver::api::*;
use crate::module::Module;
use crate::stream::Stream;

/// AMD states no limit. This is the one that CUDA long had, which ported code relies on.
pub const MAX_ARGS_SIZE: usize = 4096;
/// Room for the largest arguments, and for the 256 bytes of hidden ones that follow them.
const BUFFER_SIZE: usize = MAX_ARGS_SIZE + 256;
/// Earlier releases take a hidden argument that they do not know for one of the caller's, and read
/// it from the caller's buffer. 6.0 knows all but the size of dynamic shared memory.
const KNOWS_HIDDEN_ARGS_SINCE: (c_int, c_int) = (6, 1);

pub struct Kernel {
    function: Handle,
    limits: KernelLimits,
    /// Where the last argument that HIP may read ends.
    args_size: usize,
    /// Whether HIP is known to read no more than a launch's own arguments.
    reads_only_args: bool,
    /// Where the plugin must put the size of dynamic shared memory, since HIP does not.
    shared_size_offset: Option<u32>,
}

impl Kernels for Gpu {
    type Kernel = Kernel;

    fn open_kernel(&self, module: &Module, signature: &Signature) -> Result<Kernel> {
        let (mut function, name) = (ptr::null_mut(), signature.name());
        expect_kernel(module, name)?;
        let told = check_signature(module.contents.as_ref(), signature)?;
        told.map_or(Ok(()), check_launchable)?;
        // SAFETY: the module is live, and the pointer is to a local.
        let found = self.context.call(|hip| unsafe {
            hip.hipModuleGetFunction(&mut function, module.handle.0, name.as_ptr())
        });
        found.map_err(|error| lookup_failure(error, "kernel", name))?;

        let misread = told.filter(|_| self.context.driver.release < KNOWS_HIDDEN_ARGS_SINCE);
        let HiddenArgs { end, shared_size } = misread.map(|it| it.hidden).unwrap_or_default();
        Ok(Kernel {
            function: Handle(function),
            limits: self.limits(function, told.and_then(|kernel| kernel.required_block))?,
            args_size: signature.unpadded_size().max(end) as usize,
            reads_only_args: told.is_some() && end == 0,
            shared_size_offset: shared_size,
        })
    }

    fn kernel_layout(&self, module: &Module, name: &CStr) -> Result<Vec<(u32, u32)>> {
        expect_kernel(module, name)?;
        layout(module.contents.as_ref(), name).ok_or_else(|| unknown_layout(name))
    }

    #[inline]
    unsafe fn launch(&self, stream: &Stream, kernel: &Kernel, launch: &Launch) -> Result<()> {
        kernel.limits.check(launch)?;
        let aligned = launch.args.is_empty() || launch.args.as_ptr().cast::<u64>().is_aligned();
        // SAFETY: the caller vouches for the kernel, and HIP reads no more than it is given.
        unsafe {
            match kernel.reads_only_args && aligned {
                true => queue(stream, kernel, launch, launch.args.as_ptr()),
                false => queue_a_copy(stream, kernel, launch),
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

fn expect_kernel(module: &Module, name: &CStr) -> Result<()> {
    module.expect("kernel", name, |contents, name| contents.kernel(name).is_some())
}

/// Refuses a kernel on whose arguments HIP would crash.
fn check_launchable(kernel: &image::Kernel) -> Result<()> {
    let why = if kernel.takes_opencl_objects {
        "takes an OpenCL image, sampler, pipe or queue"
    } else if kernel.hidden.end as usize > BUFFER_SIZE {
        "has hidden arguments past the largest size"
    } else {
        return Ok(());
    };
    Err(Error::new(status::UNSUPPORTED, format_args!("the kernel {:?} {why}", kernel.name)))
}

/// HIP reads each argument as the type that the kernel's metadata says, so the buffer must be
/// aligned, and long enough even if the description is wrong.
#[inline(never)]
unsafe fn queue_a_copy(stream: &Stream, kernel: &Kernel, launch: &Launch) -> Result<()> {
    #[repr(align(16))]
    struct Aligned([u8; BUFFER_SIZE]);

    let mut args = Aligned([0; BUFFER_SIZE]);
    args.0[..launch.args.len()].copy_from_slice(launch.args);
    if let Some(offset) = kernel.shared_size_offset {
        args.0[offset as usize..][..4].copy_from_slice(&launch.shared_size.to_ne_bytes());
    }
    // SAFETY: the caller vouches for the kernel, and the buffer has the largest size.
    unsafe { queue(stream, kernel, launch, args.0.as_ptr()) }
}

#[inline]
unsafe fn queue(stream: &Stream, kernel: &Kernel, launch: &Launch, args: *const u8) -> Result<()> {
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
    let (function, shared) = (kernel.function.0, launch.shared_size);
    // SAFETY: the caller vouches for the kernel and the arguments, which HIP copies at once.
    stream.queue(|hip, on| unsafe {
        hip.hipModuleLaunchKernel(function, x, y, z, w, h, d, shared, on, params, extra)
    })
}

impl Gpu {
    fn limits(
        &self,
        function: hipFunction_t,
        required_block: Option<[u32; 3]>,
    ) -> Result<KernelLimits> {
        let (mut threads, mut declared) = (0, 0);
        for (which, value) in [
            (HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &mut threads),
            (HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &mut declared),
        ] {
            // SAFETY: the function is live, and the pointer is to a local.
            self.context.call(|hip| unsafe { hip.hipFuncGetAttribute(value, which, function) })?;
        }
        let shared_size = self.shared_size.saturating_sub(declared as u32);
        Ok(KernelLimits { block_threads: threads as u32, shared_size, required_block })
    }
}
