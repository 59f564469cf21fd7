//! An application on hip-sys that shares a buffer and a stream with Tenon, and keeps its own device.
//!
//! Usage: `with-hip-sys add.hsaco`

use std::ffi::{c_int, c_void};
use std::{env, fs, ptr};

use anyhow::{Context, Result, ensure};
use hip_sys::hiprt::{self as hip, hipMemcpyKind};
use tenon_runtime::abi::native::NATIVE_HIP;
use tenon_runtime::{Ptr, Runtime, Shape};

fn main() -> Result<()> {
    let image = fs::read(env::args_os().nth(1).context("usage: with-hip-sys add.hsaco")?)?;

    // The application has a device and memory of its own before it meets Tenon.
    let (mut count, mut memory, sevens) = (0, ptr::null_mut(), [7_u32; 4]);
    // SAFETY: the pointers are to locals, and both sides of the copy have 16 bytes.
    unsafe {
        check(hip::hipGetDeviceCount(&mut count))?;
        check(hip::hipSetDevice(count - 1))?;
        check(hip::hipMalloc(&mut memory, 16))?;
        let kind = hipMemcpyKind::hipMemcpyHostToDevice;
        check(hip::hipMemcpy(memory, sevens.as_ptr().cast(), 16, kind))?;
    }
    let before = current()?;

    let shared = work_with_tenon(&image, || {
        ensure!(current()? == before, "Tenon changed the current device");
        Ok(())
    })?;

    ensure!(current()? == before, "Tenon's shutdown changed the current device");
    println!("shared: {shared:?}");
    // SAFETY: the memory holds four values, and this is its last use.
    unsafe {
        println!("own: {:?}", download(memory)?);
        check(hip::hipFree(memory))?;
    }
    println!("the current device was never changed");
    Ok(())
}

/// Takes turns with Tenon on one buffer, and calls `untouched` after each of Tenon's turns.
fn work_with_tenon(image: &[u8], untouched: impl Fn() -> Result<()>) -> Result<[u32; 4]> {
    let device = Runtime::new()?.devices_for(image)?.into_iter().next();
    let device = device.context("no device runs the image")?;
    println!("device: {}", device.name());
    let native = device.native()?;
    ensure!(native.api == NATIVE_HIP, "the handles are not HIP's");
    // SAFETY: the image is that of add.c.
    let module = unsafe { device.load(image) }?;
    let add = module.kernel::<(Ptr<u32>, u32, u32)>("add")?;
    let (values, stream) = (device.buffer(&[1_u32, 2, 3, 4])?, device.stream()?);
    untouched()?;

    // On Tenon's stream, the application's work runs in order with Tenon's: add 10, clear the first
    // two values, add 100.
    let (ordinal, pointer) = (native.device as c_int, values.address() as *mut c_void);
    let hip_stream = stream.native()? as hip::hipStream_t;
    stream.scope(|queue| {
        // SAFETY: the kernel touches the four values, and the fill the first two.
        unsafe {
            queue.launch(&add, Shape::covering(4, 64), (&values, 10, 4))?;
            let cleared = on(ordinal, || check(hip::hipMemsetAsync(pointer, 0, 8, hip_stream)));
            queue.launch(&add, Shape::covering(4, 64), (&values, 100, 4))?;
            Ok(cleared)
        }
    })??;
    untouched()?;

    // SAFETY: Tenon's buffer holds four values, and its work has finished.
    on(ordinal, || unsafe { download(pointer) })
}

/// Runs `work` with one of Tenon's devices current.
fn on<T>(ordinal: c_int, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let before = current()?;
    // SAFETY: it takes no pointer.
    let set = |ordinal| check(unsafe { hip::hipSetDevice(ordinal) });
    set(ordinal)?;
    let result = work();
    set(before).and(result)
}

/// # Safety
///
/// `from` is device memory that holds four values.
unsafe fn download(from: *const c_void) -> Result<[u32; 4]> {
    let (mut values, kind) = ([0; 4], hipMemcpyKind::hipMemcpyDeviceToHost);
    // SAFETY: both sides have 16 bytes.
    check(unsafe { hip::hipMemcpy(values.as_mut_ptr().cast(), from, 16, kind) }).map(|()| values)
}

fn current() -> Result<c_int> {
    let mut ordinal = 0;
    // SAFETY: the pointer is to a local.
    check(unsafe { hip::hipGetDevice(&mut ordinal) }).map(|()| ordinal)
}

fn check(result: hip::hipError_t) -> Result<()> {
    ensure!(result as u32 == 0, "HIP error {}", result as u32);
    Ok(())
}
