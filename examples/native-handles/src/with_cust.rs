//! An application on cust that shares a buffer and a stream with Tenon, and keeps its own context.
//!
//! Usage: `with-cust add.ptx`

use std::{env, fs, ptr};

use anyhow::{Context as _, Result, ensure};
use cust::context::ContextHandle;
use cust::context::legacy::{Context, ContextFlags, CurrentContext};
use cust::memory::DevicePointer;
use cust::prelude::{CudaFlags, Device, DeviceBuffer, Module, Stream, StreamFlags, launch};
use cust::sys;
use tenon_runtime::abi::native::NATIVE_CUDA;
use tenon_runtime::{Ptr, Runtime, Shape};

fn main() -> Result<()> {
    let ptx = fs::read_to_string(env::args_os().nth(1).context("usage: with-cust add.ptx")?)?;

    // The application has a context and memory of its own before it meets Tenon.
    cust::init(CudaFlags::empty())?;
    let _context = Context::create_and_push(ContextFlags::SCHED_AUTO, Device::get_device(0)?)?;
    let own = DeviceBuffer::from_slice(&[7_u32; 4])?;
    let before = current()?;

    let shared = work_with_tenon(&ptx, || {
        ensure!(current()? == before, "Tenon changed the current context");
        Ok(())
    })?;

    ensure!(current()? == before, "Tenon's shutdown changed the current context");
    println!("shared: {shared:?}");
    println!("own: {:?}", own.as_host_vec()?);
    println!("the current context was never changed");
    Ok(())
}

/// Takes turns with Tenon on one buffer, and calls `untouched` after each of Tenon's turns.
fn work_with_tenon(ptx: &str, untouched: impl Fn() -> Result<()>) -> Result<Vec<u32>> {
    let device = Runtime::new()?.devices_of("cuda")?.pop().context("no CUDA device")?;
    println!("device: {}", device.name());
    let native = device.native()?;
    ensure!(native.api == NATIVE_CUDA, "the handles are not CUDA's");
    // SAFETY: the image is that of add.c.
    let module = unsafe { device.load(ptx.as_bytes()) }?;
    let add = module.kernel::<(Ptr<u32>, u32, u32)>("add")?;
    let (values, stream) = (device.buffer(&[1_u32, 2, 3, 4])?, device.stream()?);
    untouched()?;

    // On Tenon's stream, the application's work runs in order with Tenon's: add 10, clear the first
    // two values, add 100.
    let cu_stream = stream.native()? as sys::CUstream;
    stream.scope(|queue| {
        // SAFETY: the kernel touches the four values, and the fill the first two.
        unsafe {
            queue.launch(&add, Shape::covering(4, 32), (&values, 10, 4))?;
            let clear = || check(sys::cuMemsetD8Async(values.address(), 0, 8, cu_stream));
            let cleared = within(native.context, clear);
            queue.launch(&add, Shape::covering(4, 32), (&values, 100, 4))?;
            Ok(cleared)
        }
    })??;
    untouched()?;

    // In Tenon's context, cust's own modules and streams can use Tenon's memory: add 1000.
    within(native.context, || {
        let (module, stream) =
            (Module::from_ptx(ptx, &[])?, Stream::new(StreamFlags::DEFAULT, None)?);
        let pointer = DevicePointer::<u32>::from_raw(values.address());
        // SAFETY: the kernel touches the four values, which outlive the wait.
        unsafe { launch!(module.add<<<1, 32, 0, stream>>>(pointer, 1000_u32, 4_u32)) }?;
        Ok(stream.synchronize()?)
    })?;

    let result = values.to_vec()?;
    untouched().map(|()| result)
}

/// Runs `work` with one of Tenon's contexts current. cust has no type for a borrowed context.
fn within(context: u64, work: impl FnOnce() -> Result<()>) -> Result<()> {
    // SAFETY: the context lasts as long as its device is open.
    check(unsafe { sys::cuCtxPushCurrent_v2(context as sys::CUcontext) })?;
    let result = work();
    // SAFETY: this pops what was pushed above.
    check(unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) }).and(result)
}

fn current() -> Result<sys::CUcontext> {
    Ok(CurrentContext::get_current()?.get_inner())
}

fn check(result: sys::CUresult) -> Result<()> {
    ensure!(result as u32 == 0, "CUDA error {}", result as u32);
    Ok(())
}
