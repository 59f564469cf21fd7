//! The sizes of a device's stack and heap, where the user has stated them and the driver can set them.

use tenon_abi::extension::{LIMIT_HEAP_SIZE, LIMIT_STACK_SIZE};
use tenon_capi_client::{Result, call, call_for};
use tenon_capi_sys as sys;

use crate::device::Device;
use crate::gpu::{Heap, Runtime};
use crate::report::warn;
use crate::settings;

/// What LLVM gives each thread of an AMD kernel whose stack the compiler could not size.
const DYNAMIC_STACK_SIZE: u64 = 16 << 10;

/// Sets the limits before any code of an image runs. `gpu` is that image's device runtime.
pub fn apply(device: &Device, gpu: Option<&Runtime>) {
    let settings = settings::get();
    let ignored = |variable: &str, why: &str| {
        warn(format_args!("{variable} is ignored on device {}: {why}", device.number));
    };
    let set_stated = |variable, limit, value| {
        // A driver may refuse even the same value, once a kernel has used its heap.
        if get(device, limit).ok() != Some(value)
            && let Err(error) = set(device, limit, value)
            && !get(device, limit).is_ok_and(|current| current >= value)
        {
            ignored(variable, &error.message);
        }
    };
    if let Some(size) = settings.stack_size {
        set_stated("LIBOMPTARGET_STACK_SIZE", LIMIT_STACK_SIZE, size);
    } else if gpu.is_some_and(|gpu| gpu.has_dynamic_stack)
        && get(device, LIMIT_STACK_SIZE).is_ok_and(|size| size < DYNAMIC_STACK_SIZE)
    {
        // If the driver refuses, its own default stands.
        _ = set(device, LIMIT_STACK_SIZE, DYNAMIC_STACK_SIZE);
    }
    match (settings.heap_size, gpu.map_or(Heap::Drivers, |gpu| gpu.heap)) {
        (None, _) | (_, Heap::Ours) => {}
        (Some(size), Heap::Drivers) => set_stated("LIBOMPTARGET_HEAP_SIZE", LIMIT_HEAP_SIZE, size),
        (Some(_), Heap::Fixed) => {
            ignored(
                "LIBOMPTARGET_HEAP_SIZE",
                "the compiler has fixed the size of the image's heap",
            );
        }
    }
    if settings.shared_size != 0 && gpu.is_none() {
        ignored("LIBOMPTARGET_SHARED_MEMORY_SIZE", "its kernels are plain functions");
    } else if settings.shared_size != device.least_shared_size() {
        let why = format!("a team has at most {} bytes", device.info.max_shared_size);
        ignored("LIBOMPTARGET_SHARED_MEMORY_SIZE", &why);
    }
}

fn get(device: &Device, limit: u32) -> Result<u64> {
    // SAFETY: the output is writable.
    call_for(|value, error| unsafe {
        sys::tenon_device_limit_get(device.handle.0, limit, value, error)
    })
}

fn set(device: &Device, limit: u32, value: u64) -> Result<()> {
    // SAFETY: the runtime checks the handle.
    call(|error| unsafe { sys::tenon_device_limit_set(device.handle.0, limit, value, error) })
}
