//! Launching kernels.

use std::ffi::c_void;
use std::slice;

use tenon_abi::{LaunchDesc, status};
use tenon_capi_client::{self as tenon, Kernel, Stream};

use super::program::definition;
use super::queue::{in_order, optional};
use crate::api::*;
use crate::error::{Error, Result, error, required};
use crate::objects::{Definition, Queue, WordKernel};
use crate::session::Session;

#[cold]
fn not_a_kernel() -> Error {
    error!(OL_ERRC_SYMBOL_KIND, "the symbol is a global variable, not a kernel")
}

fn ensure_same(session: &Session, device: Handle, owner: Handle, object: &str) -> Result<()> {
    session.devices.get(device)?;
    if device != owner {
        return Err(error!(OL_ERRC_INVALID_DEVICE, "the {object} belongs to another device"));
    }
    Ok(())
}

fn narrow(size: usize, name: &str) -> Result<u32> {
    size.try_into()
        .map_err(|_| error!(OL_ERRC_INVALID_SIZE, "{name} is too large, at {size} bytes"))
}

/// An axis past `dimensions` may be left 0.
fn axes(ol_dimensions_t { x, y, z }: ol_dimensions_t, dimensions: usize) -> [u32; 3] {
    [x, y.max((dimensions < 2).into()), z.max((dimensions < 3).into())]
}

#[inline(always)]
pub unsafe fn launch(
    queue: Handle,
    device: Handle,
    kernel: Handle,
    arguments: *const c_void,
    size: usize,
    shape: *const ol_kernel_launch_size_args_t,
) -> Result<()> {
    // SAFETY: the shape is null or readable, and the arguments are those that the kernel expects.
    unsafe {
        match (steady_target(queue, device, kernel), steady_desc(arguments, size, shape.as_ref())) {
            (Some((kernel, stream)), Some(desc)) => Ok(kernel.launch(stream, &desc)?),
            _ => check_and_launch(queue, device, kernel, arguments, size, shape),
        }
    }
}

/// The fast path's kernel and stream: a packed kernel, on a dedicated stream of its own device.
#[inline(always)]
fn steady_target(queue: Handle, device: Handle, kernel: Handle) -> Option<(Kernel, Stream)> {
    let session = Session::current_if_plain()?;
    let (symbol, queue) = (session.symbols.get_inline(kernel)?, session.queues.get_inline(queue)?);
    (symbol.device() == device && queue.device() == device).then_some(())?;
    Some((symbol.packed_kernel()?, queue.dedicated_stream()?))
}

/// The fast path's description: one that needs no change. The runtime checks the rest.
#[inline(always)]
fn steady_desc(
    args: *const c_void,
    size: usize,
    shape: Option<&ol_kernel_launch_size_args_t>,
) -> Option<LaunchDesc> {
    let &ol_kernel_launch_size_args_t { NumGroups: grid, GroupSize: block, .. } = shape?;
    (grid.y != 0 && grid.z != 0 && block.y != 0 && block.z != 0).then_some(LaunchDesc {
        grid: [grid.x, grid.y, grid.z].map(u64::from),
        block: [block.x, block.y, block.z],
        shared_size: shape?.DynSharedMemory.try_into().ok()?,
        args,
        args_size: size.try_into().ok()?,
        ..Default::default()
    })
}

#[inline(never)]
unsafe fn check_and_launch(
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
            "the {arguments_size} bytes of arguments are null"
        ));
    }
    let desc = &LaunchDesc {
        grid: axes(shape.NumGroups, shape.Dimensions).map(u64::from),
        block: axes(shape.GroupSize, shape.Dimensions),
        shared_size: narrow(shape.DynSharedMemory, "DynSharedMemory")?,
        args: arguments,
        args_size: narrow(arguments_size, "ArgumentsSize")?,
        ..Default::default()
    };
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
