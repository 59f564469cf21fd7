//! Opens kernels of both formats, and launches them.

use std::ffi::{CStr, c_void};
use std::ptr;

use tenon_formats::cpu_image::{GRID_KERNEL_PREFIX, Kind};
use tenon_sdk::{Error, KernelInfo, Kernels, Launch, Result, Signature, status};

use crate::device::Device;
use crate::errors::no_memory;
use crate::kernel::{Call, GridKernel, Kernel, MAX_SHARED_SIZE};
use crate::module::Module;
use crate::scheduler::Task;
use crate::stream::Stream;

/// A block is a loop on one core. This is long enough to vectorise, and leaves a modest grid with
/// blocks for every core.
const SUGGESTED_BLOCK_THREADS: u32 = 256;

/// A kernel as its module exports it.
enum Export<'a> {
    Function(*const c_void),
    Grid(&'a GridKernel),
}

fn find_kernel<'a>(module: &'a Module, name: &CStr) -> Result<Export<'a>> {
    let found = match module.kind {
        Kind::Function => {
            let symbol = module.symbol("", name).filter(|(_, it)| it.is_function);
            symbol.map(|(address, _)| Export::Function(ptr::with_exposed_provenance(address)))
        }
        Kind::Grid => {
            let symbol = module.symbol(GRID_KERNEL_PREFIX, name);
            let symbol = symbol.filter(|(_, it)| it.size >= size_of::<GridKernel>() as u64);
            symbol.map(|(address, _)| {
                // SAFETY: the format says that such a symbol is a `tenon_cpu_kernel`.
                Export::Grid(unsafe { &*ptr::with_exposed_provenance(address) })
            })
        }
    };
    found.ok_or_else(|| {
        Error::new(status::NOT_FOUND, format_args!("the module has no kernel {name:?}"))
    })
}

impl Kernels for Device {
    type Kernel = Kernel;

    fn open_kernel(&self, module: &Module, signature: &Signature<'_>) -> Result<Kernel> {
        match find_kernel(module, signature.name())? {
            Export::Function(function) => {
                signature.expect_layout(signature.layout().zip(0..).map(|(_, n)| (8 * n, 8)))?;
                Ok(Kernel::function(function, signature.unpadded_size()))
            }
            Export::Grid(kernel) => {
                signature.expect_layout(kernel.layout())?;
                Ok(Kernel::grid(kernel))
            }
        }
    }

    fn kernel_layout(&self, module: &Module, name: &CStr) -> Result<Vec<(u32, u32)>> {
        let Export::Grid(kernel) = find_kernel(module, name)? else {
            let why = "a cpu-function image does not tell its kernels' parameters";
            return Err(Error::new(status::UNSUPPORTED, why));
        };
        let mut layout = Vec::new();
        layout.try_reserve_exact(kernel.layout().count()).map_err(|_| no_memory("a kernel"))?;
        layout.extend(kernel.layout());
        Ok(layout)
    }

    #[inline]
    unsafe fn launch(&self, stream: &Stream, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the kernel and its arguments.
        unsafe { self.submit(stream, Task::Call(Call::new(kernel, launch)?), launch.args) }
    }

    fn kernel_info(&self, kernel: &Kernel) -> Result<KernelInfo> {
        let mut info = KernelInfo::new(kernel.max_block_threads(), MAX_SHARED_SIZE as u32);
        info.required_block = (info.max_block_threads == 1).then_some([1; 3]);
        Ok(info)
    }

    fn suggest_block_threads(&self, _: &Kernel, _: u32) -> Result<u32> {
        Ok(SUGGESTED_BLOCK_THREADS)
    }
}
