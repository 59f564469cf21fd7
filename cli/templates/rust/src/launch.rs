//! Kernels and launches. The SDK has checked each launch against the device's limits.

use std::ffi::{CStr, CString};
use std::mem::{MaybeUninit, transmute};

use tenon_sdk::{Error, Kernels, Launch, Result, Signature, status};

use crate::device::Device;
use crate::module::{Module, STT_FUNC};
use crate::stream::Stream;

pub const MAX_SHARED_SIZE: usize = 16384;

#[repr(align(16))]
struct Shared {
    _bytes: [u8; MAX_SHARED_SIZE],
}

/// A run of blocks along axis 0, in the `cpu-grid` format.
#[repr(C)]
pub struct GridBlocks {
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

/// A kernel in the `cpu-function` format takes pointer-sized words. The caller owns a C function's
/// arguments, so each can be given as many as the longest takes.
const MAX_WORDS: usize = 64;

pub enum Kernel {
    Grid(Run),
    /// The function's address.
    Function(usize),
}

impl Kernels for Device {
    type Kernel = Kernel;

    fn open_kernel(&self, module: &Module, signature: &Signature<'_>) -> Result<Kernel> {
        let name = signature.name();
        let missing =
            || Error::new(status::NOT_FOUND, format_args!("no kernel is called {name:?}"));
        if module.symbol(c"tenon_grid1").is_none() {
            let (function, _) = module.own_symbol(name, STT_FUNC).ok_or_else(missing)?;
            // The image does not tell how many words it takes, so the description is believed.
            let count = signature.layout().count().min(MAX_WORDS) as u32;
            signature.expect_layout((0..count).map(|index| (8 * index, 8)))?;
            return Ok(Kernel::Function(function.as_ptr() as usize));
        }
        let found = module.symbol(&grid_symbol(name)?).ok_or_else(missing)?;
        // SAFETY: the format says what such a symbol holds.
        let GridKernel { run, params } = unsafe { found.cast().read() };
        // SAFETY: the list is read only as far as the zeros that end it.
        let params = (0..).map(|index| unsafe { params.add(index).read() });
        signature.expect_layout(params.map(Into::into).take_while(|&(_, length)| length != 0))?;
        Ok(Kernel::Grid(run))
    }

    // If you queue the launch, copy the arguments before you return (LAUNCH-03).
    unsafe fn launch(&self, _: &Stream, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the kernel and its arguments.
        match *kernel {
            Kernel::Grid(run) => unsafe { run_grid(run, launch) },
            Kernel::Function(_) if (launch.grid, launch.block) != ([1; 3], [1; 3]) => {
                let why = "a function is called once, so its grid and its block are 1";
                return Err(Error::new(status::INVALID_LAUNCH, why));
            }
            Kernel::Function(address) => unsafe { call(address, launch.args) },
        }
        Ok(())
    }
}

/// The symbol of a `cpu-grid` kernel. `concat` would abort if the heap had no room (INIT-13).
fn grid_symbol(name: &CStr) -> Result<CString> {
    let (prefix, name) = (b"tenon_grid1_", name.to_bytes_with_nul());
    let mut symbol = Vec::new();
    symbol
        .try_reserve_exact(prefix.len() + name.len())
        .map_err(|error| Error::new(status::OUT_OF_MEMORY, error))?;
    symbol.extend(prefix.iter().chain(name));
    CString::from_vec_with_nul(symbol).map_err(|error| Error::new(status::FAILED, error))
}

unsafe fn run_grid(run: Run, launch: &Launch<'_>) {
    let Launch { grid, block, args, .. } = *launch;
    let mut shared = MaybeUninit::<Shared>::uninit();
    let shared = shared.as_mut_ptr();
    for z in 0..grid[2] {
        for y in 0..grid[1] {
            let first = [0, y, z];
            let row = GridBlocks { grid, first, count: grid[0], shared, block, reserved: 0 };
            // SAFETY: the caller vouches for the kernel and its arguments.
            unsafe { run(&row, args.as_ptr()) };
        }
    }
}

unsafe fn call(address: usize, args: &[u8]) {
    let mut words = [0; MAX_WORDS];
    for (word, bytes) in words.iter_mut().zip(args.as_chunks().0) {
        *word = u64::from_ne_bytes(*bytes);
    }
    /// Calls it with the eight words from each of these indices on.
    macro_rules! call_with {
        ($($first:literal)*) => {
            call_with!(@each $(($first) ($first + 1) ($first + 2) ($first + 3)
                ($first + 4) ($first + 5) ($first + 6) ($first + 7))*)
        };
        (@each $(($index:expr))*) => {{
            type Function = unsafe extern "C" fn($(call_with!(@type $index)),*);
            transmute::<usize, Function>(address)($(words[$index]),*)
        }};
        (@type $index:expr) => { u64 };
    }
    // SAFETY: the caller vouches for the function and its arguments.
    unsafe { call_with!(0 8 16 24 32 40 48 56) }
}
