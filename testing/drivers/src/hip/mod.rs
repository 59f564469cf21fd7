//! `libamdhip64.so.5`, `.6` and `.7`. Where it does not tell releases apart, it does as the one that
//! punishes more.

mod device;
mod memory;
mod module;
mod stream;

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use tenon_sim_engine::code::{self, Code, Result, require};
use tenon_sim_engine::{Call, Driver, Handle, Vendor};

use crate::common;
use crate::pointers::{Out, Text, TextOut};

static DRIVER: Driver = Driver::new(Vendor::Hip);

thread_local! {
    static CURRENT: Cell<i32> = const { Cell::new(0) };
    static LAST_ERROR: Cell<Code> = const { Cell::new(code::SUCCESS) };
}

const NAMES: &[(Code, &CStr)] = &[
    (code::SUCCESS, c"hipSuccess"),
    (code::INVALID_VALUE, c"hipErrorInvalidValue"),
    (code::OUT_OF_MEMORY, c"hipErrorOutOfMemory"),
    (code::NOT_INITIALIZED, c"hipErrorNotInitialized"),
    (code::DEINITIALIZED, c"hipErrorDeinitialized"),
    (code::INVALID_CONFIGURATION, c"hipErrorInvalidConfiguration"),
    (code::NO_DEVICE, c"hipErrorNoDevice"),
    (code::INVALID_DEVICE, c"hipErrorInvalidDevice"),
    (code::INVALID_IMAGE, c"hipErrorInvalidImage"),
    (code::NO_BINARY_FOR_GPU, c"hipErrorNoBinaryForGpu"),
    (code::INVALID_HANDLE, c"hipErrorInvalidHandle"),
    (code::NOT_FOUND, c"hipErrorNotFound"),
    (code::NOT_READY, c"hipErrorNotReady"),
    (code::ILLEGAL_ADDRESS, c"hipErrorIllegalAddress"),
    (code::LAUNCH_FAILED, c"hipErrorLaunchFailure"),
    (code::NOT_SUPPORTED, c"hipErrorNotSupported"),
    (code::SHARED_OBJECT_INIT_FAILED, c"hipErrorSharedObjectInitFailed"),
    (code::INVALID_PITCH, c"hipErrorInvalidPitchValue"),
    (code::UNSUPPORTED_LIMIT, c"hipErrorUnsupportedLimit"),
    (code::NOT_REGISTERED, c"hipErrorHostMemoryNotRegistered"),
    (code::CAPTURE_UNSUPPORTED, c"hipErrorStreamCaptureUnsupported"),
    (code::CAPTURE_INVALIDATED, c"hipErrorStreamCaptureInvalidated"),
];

fn is_version_5(sim: &Call) -> bool {
    sim.settings.hip_release() < (6, 0)
}

fn is_version_7(sim: &Call) -> bool {
    sim.settings.hip_release() >= (7, 0)
}

/// Any call initialises the runtime. "Not ready" becomes the last error before HIP 7. A later success
/// never clears the last error, as in 7.
fn call(name: &'static str, body: impl FnOnce(&mut Call) -> Result) -> Code {
    let mut not_ready_is_an_error = true;
    let code = DRIVER.call(name, |sim| {
        not_ready_is_an_error = !is_version_7(sim);
        sim.queue_error.map_or(Ok(()), Err)?;
        let first = !DRIVER.is_started();
        DRIVER.start();
        if sim.settings.devices.is_empty() {
            let fails_to_start = first && is_version_5(sim) && name != "hipGetDeviceCount";
            return Err(if fails_to_start { code::INVALID_DEVICE } else { code::NO_DEVICE });
        }
        let outcome = body(sim);
        sim.queue_error.map_or(outcome, Err)
    });
    if code != code::SUCCESS && (code != code::NOT_READY || not_ready_is_an_error) {
        LAST_ERROR.set(code);
    }
    code
}

/// The context that stands for the current device, faulted or not.
fn current_context(sim: &mut Call) -> Result<Handle> {
    let context = sim.primary_context(CURRENT.get())?;
    sim.device_of(context).map(|_| context).or_else(|_| sim.retain_primary_context(CURRENT.get()))
}

/// A call on the current device, whose context it is given.
fn on_device(name: &'static str, body: impl FnOnce(&mut Call, Handle) -> Result) -> Code {
    call(name, |sim| {
        let context = current_context(sim)?;
        sim.usable(context)?;
        body(sim, context)
    })
}

/// A call on a stream of any device, which it is given resolved.
fn on_stream(
    name: &'static str,
    stream: Handle,
    body: impl FnOnce(&mut Call, Handle) -> Result,
) -> Code {
    call(name, |sim| {
        let current = current_context(sim)?;
        let (stream, _) = sim.resolve_stream(current, stream)?;
        body(sim, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipInit(flags: u32) -> Code {
    call("hipInit", |_| require(flags == 0, code::INVALID_VALUE))
}

#[unsafe(no_mangle)]
extern "C" fn hipDriverGetVersion(version: Out<i32>) -> Code {
    call("hipDriverGetVersion", |sim| version.set(sim.settings.version))
}

#[unsafe(no_mangle)]
extern "C" fn hipRuntimeGetVersion(version: Out<i32>) -> Code {
    call("hipRuntimeGetVersion", |sim| version.set(sim.settings.version))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDevice(device: Out<i32>) -> Code {
    call("hipGetDevice", |_| device.set(CURRENT.get()))
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDevice(device: i32) -> Code {
    call("hipSetDevice", |sim| sim.hardware(device).map(|_| CURRENT.set(device)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetLastError() -> Code {
    LAST_ERROR.replace(code::SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn hipPeekAtLastError() -> Code {
    LAST_ERROR.get()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(error: Code) -> *const c_char {
    common::name_of(NAMES, error).unwrap_or(c"hipErrorUnknown").as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(error: Code) -> *const c_char {
    hipGetErrorName(error)
}

#[unsafe(no_mangle)]
extern "C" fn hipSimulatorControl(lines: Text, report: TextOut, capacity: i32) -> Code {
    common::control(&DRIVER, CURRENT.get() as u64, lines, report, capacity)
}
