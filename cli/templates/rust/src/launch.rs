//! Kernels and launches. The SDK has checked each launch against the device's limits.

use std::ffi::CString;
use std::mem::MaybeUninit;

use tenon_sdk::{Error, Kernels, Launch, Result, Signature, status};

use crate::device::Device;
use crate::module::Module;
use crate::stream::Stream;

pub const MAX_SHARED_SIZE: usize = 16384;

#[repr(align(16))]
struct Shared {
    _bytes: [u8; MAX_SHARED_SIZE],
}

/// A run of blocks along axis 0, in the `cpu-grid` format.
#[repr(C)]
struct GridBlocks {
    grid: [u64; 3],
    first: [u64; 3],
    count: u64,
    shared: *mut Shared,
    block: [u32; 3],
    reserved: u32,
}

/// A kernel in the `cpu-grid` format.
#[repr(C)]
struct GridKernel {
    run: Run,
    /// Each parameter's offset and length, then two zeros.
    params: *const [u32; 2],
}

type Run = unsafe extern "C" fn(blocks: *const GridBlocks, args: *const u8);

pub struct Kernel {
    run: Run,
}

impl Kernels for Device {
    type Kernel = Kernel;

    fn open_kernel(&self, module: &Module, signature: &Signature<'_>) -> Result<Kernel> {
        let name = signature.name();
        let symbol = CString::new([b"tenon_grid1_", name.to_bytes()].concat()).ok();
        let Some(found) = symbol.and_then(|symbol| module.symbol(&symbol)) else {
            return Err(Error::new(
                status::NOT_FOUND,
                format_args!("no kernel is called {name:?}"),
            ));
        };
        // SAFETY: the format says what such a symbol holds.
        let GridKernel { run, params } = unsafe { found.cast().read() };
        // SAFETY: the list is read only as far as the zeros that end it.
        let params = (0..).map(|index| unsafe { params.add(index).read() });
        signature.expect_layout(params.map(Into::into).take_while(|&(_, length)| length != 0))?;
        Ok(Kernel { run })
    }

    // If you queue the launch, copy the arguments before you return (LAUNCH-03).
    unsafe fn launch(&self, _: &Stream, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        let Launch { grid, block, args, .. } = *launch;
        let mut shared = MaybeUninit::<Shared>::uninit();
        let shared = shared.as_mut_ptr();
        for z in 0..grid[2] {
            for y in 0..grid[1] {
                let first = [0, y, z];
                let row = GridBlocks { grid, first, count: grid[0], shared, block, reserved: 0 };
                // SAFETY: the caller vouches for the kernel and its arguments.
                unsafe { (kernel.run)(&row, args.as_ptr()) };
            }
        }
        Ok(())
    }
}
