//! `libcuda.so.1`.

mod context;
mod decoys;
mod device;
mod memory;
mod module;
mod stream;

use std::ffi::{CStr, c_char};
use std::ptr;

use tenon_sim_engine::code::{self, Code, Result, require};
use tenon_sim_engine::{Call, Driver, Handle, Vendor};

use crate::common;
use crate::pointers::{Out, Text, TextOut};

static DRIVER: Driver = Driver::new(Vendor::Cuda);

const NAMES: &[(Code, &CStr)] = &[
    (code::SUCCESS, c"CUDA_SUCCESS"),
    (code::INVALID_VALUE, c"CUDA_ERROR_INVALID_VALUE"),
    (code::OUT_OF_MEMORY, c"CUDA_ERROR_OUT_OF_MEMORY"),
    (code::NOT_INITIALIZED, c"CUDA_ERROR_NOT_INITIALIZED"),
    (code::DEINITIALIZED, c"CUDA_ERROR_DEINITIALIZED"),
    (code::STUB_LIBRARY, c"CUDA_ERROR_STUB_LIBRARY"),
    (code::NO_DEVICE, c"CUDA_ERROR_NO_DEVICE"),
    (code::INVALID_DEVICE, c"CUDA_ERROR_INVALID_DEVICE"),
    (code::INVALID_IMAGE, c"CUDA_ERROR_INVALID_IMAGE"),
    (code::INVALID_CONTEXT, c"CUDA_ERROR_INVALID_CONTEXT"),
    (code::NO_BINARY_FOR_GPU, c"CUDA_ERROR_NO_BINARY_FOR_GPU"),
    (code::INVALID_PTX, c"CUDA_ERROR_INVALID_PTX"),
    (code::UNSUPPORTED_PTX_VERSION, c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION"),
    (code::INVALID_HANDLE, c"CUDA_ERROR_INVALID_HANDLE"),
    (code::NOT_FOUND, c"CUDA_ERROR_NOT_FOUND"),
    (code::NOT_READY, c"CUDA_ERROR_NOT_READY"),
    (code::ILLEGAL_ADDRESS, c"CUDA_ERROR_ILLEGAL_ADDRESS"),
    (code::LAUNCH_OUT_OF_RESOURCES, c"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"),
    (code::CONTEXT_IS_DESTROYED, c"CUDA_ERROR_CONTEXT_IS_DESTROYED"),
    (code::LAUNCH_FAILED, c"CUDA_ERROR_LAUNCH_FAILED"),
    (code::NOT_SUPPORTED, c"CUDA_ERROR_NOT_SUPPORTED"),
    (code::SYSTEM_DRIVER_MISMATCH, c"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
    (code::UNSUPPORTED_LIMIT, c"CUDA_ERROR_UNSUPPORTED_LIMIT"),
    (code::ALREADY_REGISTERED, c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED"),
    (code::NOT_REGISTERED, c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED"),
    (code::CAPTURE_UNSUPPORTED, c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"),
    (code::CAPTURE_INVALIDATED, c"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"),
    (code::UNKNOWN, c"CUDA_ERROR_UNKNOWN"),
];

/// A call that works before `cuInit`.
fn at_any_time(name: &'static str, body: impl FnOnce(&mut Call) -> Result) -> Code {
    DRIVER.call(name, body)
}

/// A call that needs `cuInit`.
fn call(name: &'static str, body: impl FnOnce(&mut Call) -> Result) -> Code {
    DRIVER.call(name, |sim| {
        require(DRIVER.is_started(), code::NOT_INITIALIZED)?;
        body(sim)
    })
}

/// A call that needs a current context, which it is given.
fn in_context(name: &'static str, body: impl FnOnce(&mut Call, Handle) -> Result) -> Code {
    call(name, |sim| {
        let context = sim.usable(context::current().ok_or(code::INVALID_CONTEXT)?)?;
        body(sim, context)
    })
}

/// A call on a stream, which it is given resolved.
fn on_stream(
    name: &'static str,
    stream: Handle,
    body: impl FnOnce(&mut Call, Handle) -> Result,
) -> Code {
    in_context(name, |sim, current| {
        let (stream, _) = sim.resolve_stream(current, stream)?;
        body(sim, stream)
    })
}

/// A wait or a query, which needs a current context only to find the default stream.
fn about_stream(
    name: &'static str,
    stream: Handle,
    body: impl FnOnce(&mut Call, Handle) -> Result,
) -> Code {
    call(name, |sim| {
        let current = context::current();
        require(current.is_some() || stream > 2, code::INVALID_CONTEXT)?;
        let (stream, _) = sim.resolve_stream(current.unwrap_or(0), stream)?;
        body(sim, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> Code {
    at_any_time("cuInit", |sim| {
        require(flags == 0, code::INVALID_VALUE)?;
        require(!sim.settings.devices.is_empty(), code::NO_DEVICE)?;
        DRIVER.start();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<i32>) -> Code {
    at_any_time("cuDriverGetVersion", |sim| version.set(sim.settings.version))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(error: Code, name: Out<*const c_char>) -> Code {
    at_any_time("cuGetErrorName", |_| describe(error, name))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(error: Code, text: Out<*const c_char>) -> Code {
    at_any_time("cuGetErrorString", |_| describe(error, text))
}

fn describe(error: Code, text: Out<*const c_char>) -> Result {
    let name = common::name_of(NAMES, error);
    text.set(name.map_or(ptr::null(), CStr::as_ptr))?;
    require(name.is_some(), code::INVALID_VALUE)
}

#[unsafe(no_mangle)]
extern "C" fn cuSimulatorControl(lines: Text, report: TextOut, capacity: i32) -> Code {
    common::control(&DRIVER, context::current().unwrap_or(0), lines, report, capacity)
}
