//! Computes `y = a * x + y` on a device: `cargo run --package tenon-saxpy`.
//!
//! To run on a GPU, name an image of kernel.c that is built for it.

use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};

use tenon_plugin_cpu::Cpu;
use tenon_runtime::{Ptr, Runtime, Shape};
use tenon_sdk::Platform;

const FOR_CPU: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/saxpy.so"));
const N: usize = 1 << 20;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let image = env::args_os().nth(1).map_or(Ok(FOR_CPU.to_vec()), fs::read)?;
    // With Tenon installed, `Runtime::new()` is all it takes. Here the CPU plugin is linked in, so
    // that a fresh checkout runs.
    // SAFETY: the SDK made both the manifest and the entry point.
    let runtime =
        unsafe { Runtime::with_built_in(&Cpu::MANIFEST.to_string(), tenon_sdk::register::<Cpu>) }?;
    let device = runtime.devices_for(&image)?.remove(0);
    // SAFETY: the image is kernel.c.
    let module = unsafe { device.load(&image) }?;
    let saxpy = module.kernel::<(f32, Ptr<f32>, Ptr<f32>, u64)>("saxpy")?;

    let x: Vec<f32> = (0..N).map(|i| i as f32).collect();
    let mut y = vec![1.0; N];
    let (on_device_x, on_device_y) = (device.buffer(&x)?, device.buffer(&y)?);
    device.stream()?.scope(|queue| {
        let args = (3.0, &on_device_x, &on_device_y, N as u64);
        // SAFETY: the kernel has these parameters, and touches only the first `N` of each array.
        unsafe { queue.launch(&saxpy, Shape::covering(N as u64, 256), args) }?;
        queue.read(&on_device_y, &mut y)
    })?;

    let right = x.iter().zip(&y).filter(|&(x, y)| *y == 3.0 * x + 1.0).count();
    println!("{right} of {N} elements are right, on {}", device.name());
    Ok(if right == N { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
