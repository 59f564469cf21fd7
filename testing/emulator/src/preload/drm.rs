//! The calls of libdrm through which ROCr learns a GPU's name and clock.

use std::ffi::{c_char, c_int};

use super::open_device;
use crate::clock;

/// A device's handle is its descriptor.
type Device = usize;

/// The start of `amdgpu_gpu_info`.
#[repr(C)]
#[derive(Default)]
struct GpuInfo {
    _chip: [u32; 3],
    family: u32,
    _flags_clocks_and_shader_engines: [u64; 7],
    counter_kilohertz: u32,
}

const FAMILY_GFX11: u32 = 145;

#[unsafe(no_mangle)]
extern "C" fn drmOpenRender(_minor: c_int) -> c_int {
    open_device()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn drmClose(fd: c_int) -> c_int {
    // SAFETY: the caller gives up the descriptor.
    unsafe { libc::close(fd) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_initialize(
    _fd: c_int,
    major: *mut u32,
    minor: *mut u32,
    device: *mut Device,
) -> c_int {
    let fd = open_device();
    // SAFETY: the caller gives three places to write.
    unsafe { (*major, *minor, *device) = (3, 54, fd as Device) };
    fd.min(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_deinitialize(device: Device) -> c_int {
    // SAFETY: the caller gives up the handle, which owns the descriptor.
    unsafe { libc::close(device as c_int) }
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(device: Device) -> c_int {
    device as c_int
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_device: Device) -> *const c_char {
    c"Emulated gfx1100".as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_query_gpu_info(_device: Device, info: *mut GpuInfo) -> c_int {
    let counter_kilohertz = (clock::FREQUENCY / 1000) as u32;
    // SAFETY: the caller gives the whole struct to fill.
    unsafe {
        info.write(GpuInfo { family: FAMILY_GFX11, counter_kilohertz, ..Default::default() })
    };
    0
}
