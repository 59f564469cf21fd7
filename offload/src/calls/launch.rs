//! Launching kernels.

use std::ffi::c_void;
use std::slice;

use tenon_abi::{LaunchDesc, status};
use tenon_capi_client::{self as tenon, Kernel};

use super::program::definition;
use super::queue::{in_order, optional};
use crate::api::*;
use crate::error::{Error, Result, error, required};
use crate::objects::{Definition, Queue, Symbol, WordKernel};
use crate::session::Session;

#[cold]
fn not_a_kernel() -> Error {
    error!(OL_ERRC_SYMBOL_KIND, "the symbol is a global variable, not a kernel")
}

/// A symbol's device is live while the symbol is, so `device` is looked up only if it differs.
#[inline(always)]
fn ensure_same(session: &Session, device: Handle, owner: Handle, object: &str) -> Result<()> {
    #[cold]
    fn refusal(session: &Session, device: Handle, object: &str) -> Error {
        let other = || error!(OL_ERRC_INVALID_DEVICE, "the {object} belongs to another device");
        session.devices.get(device).err().unwrap_or_else(other)
    }
    if device == owner { Ok(()) } else { Err(refusal(session, device, object)) }
}

#[inline(always)]
fn narrow(size: usize, name: &str) -> Result<u32> {
    #[cold]
    fn too_large(size: usize, name: &str) -> Error {
        error!(OL_ERRC_INVALID_SIZE, "{name} is too large, at {size} bytes")
    }
    size.try_into().map_err(|_| too_large(size, name))
}

/// An axis past `dimensions` may be left 0.
#[inline(always)]
fn axes(ol_dimensions_t { x, y, z }: ol_dimensions_t, dimensions: usize) -> [u32; 3] {
    #[cold]
    fn or_one(size: u32, axis: usize, dimensions: usize) -> u32 {
        size.max((axis >= dimensions).into())
    }
    if y != 0 && z != 0 {
        [x, y, z]
    } else {
        [x, or_one(y, 1, dimensions), or_one(z, 2, dimensions)]
    }
}

#[inline(always)]
pub unsafe fn launch(
    queue: Handle,
    device: Handle,
    kernel: Handle,
    arguments: *const c_void,
    arguments_size: usize,
    shape: *const ol_kernel_launch_size_args_t,
) -> Result<()> {
    let session = Session::current()?;
    let (symbol, queue) = (session.symbols.get(kernel)?, optional(session, queue)?);
    // SAFETY: the caller's struct is readable.
    let shape = unsafe { required(shape, "LaunchSizeArgs")?.as_ref() };
    ensure_same(session, device, symbol.device(), "kernel")?;
    ensure_same(session, device, queue.map_or(device, Queue::device), "queue")?;
    if arguments.is_null() && arguments_size != 0 {
        return Err(error!(
            OL_ERRC_INVALID_ARGUMENT,
            "ArgumentsData is null, and ArgumentsSize is not 0"
        ));
    }
    let desc = LaunchDesc {
        grid: axes(shape.NumGroups, shape.Dimensions).map(u64::from),
        block: axes(shape.GroupSize, shape.Dimensions),
        shared_size: narrow(shape.DynSharedMemory, "DynSharedMemory")?,
        args: arguments,
        args_size: narrow(arguments_size, "ArgumentsSize")?,
        ..Default::default()
    };
    // SAFETY: the arguments are those that the kernel expects.
    unsafe {
        match (symbol.packed_kernel(), queue.and_then(Queue::dedicated_stream)) {
            (Some(kernel), Some(stream)) => Ok(kernel.launch(stream, &desc)?),
            _ => launch_any(session, queue, symbol, &desc),
        }
    }
}

/// Every launch but that of a packed kernel on a dedicated stream.
#[inline(never)]
unsafe fn launch_any(
    session: &Session,
    queue: Option<&Queue>,
    symbol: &Symbol,
    desc: &LaunchDesc,
) -> Result<()> {
    let launch = |kernel: Kernel, desc: &LaunchDesc| {
        // SAFETY: the arguments are those that the kernel expects.
        in_order(session, queue, &[symbol.device()], |stream| unsafe {
            kernel.launch(stream, desc)
        })
    };
    if let Some(kernel) = symbol.packed_kernel() {
        return launch(kernel, desc);
    }
    let definition = definition(symbol)?;
    let Definition::WordKernel(kernel) = &*definition else { return Err(not_a_kernel()) };
    let most = session.devices.object(symbol.device())?.info.max_args_size;
    if desc.args_size > most {
        let size = desc.args_size;
        return Err(error!(OL_ERRC_INVALID_SIZE, "{size} bytes of arguments; the most is {most}"));
    }
    let mut padded = Vec::new();
    if desc.args_size != 0 {
        // SAFETY: the caller's arguments are readable.
        padded.extend(unsafe {
            slice::from_raw_parts(desc.args.cast::<u8>(), desc.args_size as usize)
        });
    }
    let words = desc.args_size.div_ceil(8);
    padded.resize(8 * words as usize, 0);
    let desc = LaunchDesc { args: padded.as_ptr().cast(), args_size: 8 * words, ..*desc };
    launch(open_with_words(kernel, words, desc.shared_size != 0)?, &desc)
}

fn open_with_words(kernel: &WordKernel, words: u32, has_shared: bool) -> Result<Kernel> {
    kernel.open(words, has_shared).map_err(|error| match error {
        tenon::Error { status: status::INVALID_ARGUMENT, message } => error!(
            OL_ERRC_UNSUPPORTED,
            "the plugin cannot tell the kernel's parameters, so they were taken for {words} of 8 \
             bytes each (a plugin for ABI 1.2 can offer TENON_KERNEL_PACKED_ARGS): {message}"
        ),
        other => other.into(),
    })
}

pub unsafe fn occupancy(
    device: Handle,
    kernel: Handle,
    shared_size: usize,
    group_size: *mut usize,
) -> Result<()> {
    let session = Session::current()?;
    let (symbol, out) = (session.symbols.get(kernel)?, required(group_size, "GroupSize")?);
    ensure_same(session, device, symbol.device(), "kernel")?;
    let kernel = match &*definition(symbol)? {
        Definition::PackedKernel(kernel) => *kernel,
        Definition::WordKernel(kernel) => kernel.any().ok_or_else(|| {
            error!(
                OL_ERRC_UNSUPPORTED,
                "the plugin cannot describe a kernel before its first launch"
            )
        })?,
        Definition::Global { .. } => return Err(not_a_kernel()),
    };
    let info = kernel.describe(narrow(shared_size, "SharedMemory")?)?;
    // SAFETY: the caller's output is writable.
    unsafe { out.write(info.suggested_block_threads as usize) };
    Ok(())
}
