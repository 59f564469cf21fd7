//! Opens kernels of both formats, and launches them.

use std::ffi::c_void;
use std::ptr;

use tenon_formats::cpu_image::{GRID_KERNEL_PREFIX, Kind};
use tenon_sdk::{Error, KernelInfo, Kernels, Launch, Result, Signature, status};

use crate::device::Device;
use crate::kernel::{Call, GridKernel, Kernel, MAX_SHARED_SIZE};
use crate::module::Module;
use crate::scheduler::Task;
use crate::stream::Stream;

/// A block is a loop on one core. This is long enough to vectorise, and leaves a modest grid with
/// blocks for every core.
const SUGGESTED_BLOCK_THREADS: u32 = 256;

impl Kernels for Device {
    type Kernel = Kernel;

    fn open_kernel(&self, module: &Module, signature: &Signature<'_>) -> Result<Kernel> {
        let name = signature.name();
        let missing =
            || Error::new(status::NOT_FOUND, format_args!("the module has no kernel {name:?}"));
        match module.kind {
            Kind::Function => {
                let symbol = module.symbol("", name).filter(|(_, it)| it.is_function);
                let (address, _) = symbol.ok_or_else(missing)?;
                signature.expect_layout(signature.layout().zip(0..).map(|(_, n)| (8 * n, 8)))?;
                let function = ptr::with_exposed_provenance::<c_void>(address);
                Ok(Kernel::function(function, signature.unpadded_size()))
            }
            Kind::Grid => {
                let symbol = module.symbol(GRID_KERNEL_PREFIX, name);
                let symbol = symbol.filter(|(_, it)| it.size >= size_of::<GridKernel>() as u64);
                let (address, _) = symbol.ok_or_else(missing)?;
                // SAFETY: the format says that such a symbol is a `tenon_cpu_kernel`.
                let kernel = unsafe { &*ptr::with_exposed_provenance::<GridKernel>(address) };
                signature.expect_layout(kernel.layout())?;
                Ok(Kernel::grid(kernel))
            }
        }
    }

    #[inline]
    unsafe fn launch(&self, stream: &Stream, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        let call = Call::new(kernel, launch)?;
        // SAFETY: the caller vouches for the kernel and its arguments.
        unsafe {
            match *stream {
                Stream::Immediate => call.run(launch.args, |grid| self.scheduler.spread(grid)),
                Stream::Queued(queue) => {
                    self.scheduler.submit(queue, Task::Call(call), launch.args)?
                }
            }
        }
        Ok(())
    }

    fn kernel_info(&self, kernel: &Kernel) -> Result<KernelInfo> {
        Ok(KernelInfo::new(kernel.max_block_threads(), MAX_SHARED_SIZE as u32))
    }

    fn suggest_block_threads(&self, _: &Kernel, _: u32) -> Result<u32> {
        Ok(SUGGESTED_BLOCK_THREADS)
    }
}
