//! Kernels and launches. A launch takes no lock, and as a rule allocates nothing.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;

use tenon_plugin_support::image::{check_signature, layout, lookup_failure, unknown_layout};
use tenon_plugin_support::{Handle, KernelLimits};
use tenon_sdk::{KernelInfo, Kernels, Launch, Result, Signature};

use crate::device::Gpu;
use crate::driver::api::*;
use crate::module::Module;
use crate::stream::Stream;

pub struct Kernel {
    function: Handle,
    limits: KernelLimits,
    passing: Passing,
}

/// How the driver is given a kernel's arguments.
enum Passing {
    Nothing,
    /// One buffer of this size. The driver refuses one with padding after the last parameter.
    Packed(usize),
    /// A pointer to each of these offsets, where the driver's layout is not that of the buffer.
    OneByOne(Vec<u32>),
}

impl Kernels for Gpu {
    type Kernel = Kernel;

    fn open_kernel(&self, module: &Module, signature: &Signature) -> Result<Kernel> {
        let function = self.function(module, signature.name())?;
        let told = check_signature(module.contents.as_ref(), signature)?;
        if told.is_none()
            && let Some(layout) = self.driver_layout(function)?
        {
            signature.expect_layout(layout)?;
        }
        let passing = match signature.unpadded_size() {
            0 => Passing::Nothing,
            _ if told.is_some_and(|kernel| kernel.over_aligned) => {
                Passing::OneByOne(signature.layout().map(|(offset, _)| offset).collect())
            }
            size => Passing::Packed(size as usize),
        };
        let limits = self.raise_limits(function, told.and_then(|kernel| kernel.required_block))?;
        Ok(Kernel { function: Handle(function), limits, passing })
    }

    fn kernel_layout(&self, module: &Module, name: &CStr) -> Result<Vec<(u32, u32)>> {
        match layout(module.contents.as_ref(), name) {
            Some(layout) => Ok(layout),
            None => self
                .driver_layout(self.function(module, name)?)?
                .ok_or_else(|| unknown_layout(name)),
        }
    }

    #[inline(always)]
    unsafe fn launch(&self, stream: &Stream, kernel: &Kernel, launch: &Launch) -> Result<()> {
        kernel.limits.check(launch)?;
        let args = launch.args.as_ptr().cast_mut().cast::<c_void>();
        let (mut size, mut tags, mut pointers): (usize, _, Vec<_>);
        let (params, extra) = match &kernel.passing {
            Passing::Nothing => (ptr::null_mut(), ptr::null_mut()),
            Passing::Packed(unpadded) => {
                size = *unpadded;
                tags = [
                    CU_LAUNCH_PARAM_BUFFER_POINTER as *mut c_void,
                    args,
                    CU_LAUNCH_PARAM_BUFFER_SIZE as *mut c_void,
                    (&raw mut size).cast(),
                    CU_LAUNCH_PARAM_END as *mut c_void,
                ];
                (ptr::null_mut(), tags.as_mut_ptr())
            }
            Passing::OneByOne(offsets) => {
                pointers = offsets.iter().map(|&at| args.wrapping_byte_add(at as usize)).collect();
                (pointers.as_mut_ptr(), ptr::null_mut())
            }
        };
        // The SDK has held the grid to the device's limits, which fit an `int`.
        let ([x, y, z], [w, h, d]) = (launch.grid.map(|it| it as u32), launch.block);
        let (function, shared) = (kernel.function.0, launch.shared_size);
        // SAFETY: the caller vouches for the kernel. The driver copies the arguments at once.
        stream.queue(move |cu, on| unsafe {
            cu.cuLaunchKernel(function, x, y, z, w, h, d, shared, on, params, extra)
        })
    }

    fn kernel_info(&self, kernel: &Kernel) -> Result<KernelInfo> {
        Ok(kernel.limits.info())
    }

    fn suggest_block_threads(&self, kernel: &Kernel, shared_size: u32) -> Result<u32> {
        let (function, shared) = (kernel.function.0, shared_size as usize);
        let (limit, mut threads) = (kernel.limits.block_threads as c_int, 0);
        // SAFETY: the function is live, and the pointers are to a temporary and a local.
        self.context.call(|cu| unsafe {
            cu.cuOccupancyMaxPotentialBlockSize(
                &mut 0,
                &mut threads,
                function,
                ptr::null_mut(),
                shared,
                limit,
            )
        })?;
        Ok(threads as u32)
    }
}

impl Gpu {
    fn function(&self, module: &Module, name: &CStr) -> Result<CUfunction> {
        let mut function = ptr::null_mut();
        // SAFETY: the module is live, and the pointer is to a local.
        let found = self.context.call(|cu| unsafe {
            cu.cuModuleGetFunction(&mut function, module.handle.0, name.as_ptr())
        });
        found.map(|()| function).map_err(|error| lookup_failure(error, "kernel", name))
    }

    /// The offset and size of each parameter, if the driver tells how many there are. Asking for an
    /// index past that count is not allowed.
    fn driver_layout(&self, function: CUfunction) -> Result<Option<Vec<(u32, u32)>>> {
        let context = &self.context;
        context.enter(|cu| {
            let mut count = 0;
            // SAFETY: the function is live, and the pointer is to a local.
            let counted = unsafe { cu.cuFuncGetParamCount(function, &mut count) };
            let Some(counted) = counted else { return Ok(None) };
            context.check(counted)?;
            let param = |index| {
                let (mut offset, mut size) = (0, 0);
                // SAFETY: the index is below the count, and the pointers are to locals.
                let returned =
                    unsafe { cu.cuFuncGetParamInfo(function, index, &mut offset, &mut size) };
                let told = returned.map(|returned| context.check(returned)).transpose()?;
                Ok(told.map(|()| (offset as u32, size as u32)))
            };
            (0..count).map(param).collect()
        })?
    }

    /// Lets a kernel have all of the device's shared memory, once, so that launches on different
    /// threads never race to raise its limit.
    fn raise_limits(
        &self,
        function: CUfunction,
        required_block: Option<[u32; 3]>,
    ) -> Result<KernelLimits> {
        let (mut threads, mut declared) = (0, 0);
        for (attribute, value) in [
            (CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &mut threads),
            (CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &mut declared),
        ] {
            // SAFETY: the function is live, and the pointer is to a local.
            self.context.call(|cu| unsafe { cu.cuFuncGetAttribute(value, attribute, function) })?;
        }
        let shared_size = self.shared_memory.most.saturating_sub(declared as u32);
        if self.shared_memory.most > self.shared_memory.default {
            let (limit, value) =
                (CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_size as c_int);
            // SAFETY: the function is live.
            self.context.call(|cu| unsafe { cu.cuFuncSetAttribute(function, limit, value) })?;
        }
        Ok(KernelLimits { block_threads: threads as u32, shared_size, required_block })
    }
}
