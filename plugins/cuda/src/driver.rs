//! Binds `libcuda`, and says what its codes mean.

pub mod api;

use std::ffi::{CStr, c_int};
use std::ptr;

use api::*;
use tenon_plugin_support::{Library, Returned};
use tenon_sdk::abi::{LOG_WARN, Status};
use tenon_sdk::{Error, Host, Result, status};

#[cfg(not(feature = "linked"))]
tenon_plugin_support::dlopen_note! {
    feature: "cuda",
    description: "Runs kernels on NVIDIA GPUs",
    sonames: ["libcuda.so.1"]
}

/// CUDA 11.0, the first with every required function.
const OLDEST_VERSION: c_int = 11_000;

/// A started driver.
#[derive(Clone)]
pub struct Driver {
    pub api: Api,
    /// A thousand times the major version, plus ten times the minor.
    pub version: c_int,
    file: Option<String>,
    host: Host,
}

impl Driver {
    pub fn start(host: Host) -> Result<Self> {
        // SAFETY: the library is NVIDIA's. Without `.1` the name may be the toolkit's link stub.
        let (api, library) = unsafe {
            let library = match cfg!(feature = "linked") {
                true => Library::linked(),
                false => Library::open(&["libcuda.so.1"], &["".into()])?,
            };
            (Api::bind(&library)?, library)
        };
        let mut driver = Self { api, version: 0, file: library.file_of("cuInit"), host };
        let mut version = 0;
        // SAFETY: `cuInit` comes first, and the pointer is to a local.
        unsafe {
            driver.check(api.cuInit(0))?;
            driver.check(api.cuDriverGetVersion(&mut version))?;
        }
        driver.version = version;
        if version < OLDEST_VERSION {
            let message = format!("{} is too old: 11.0 or later is needed", driver.name());
            return Err(Error::new(status::BAD_DRIVER, message));
        }
        Ok(driver)
    }

    pub fn name(&self) -> String {
        let file = self.file.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
        format!("CUDA driver {}.{}{file}", self.version / 1000, self.version % 1000 / 10)
    }

    #[inline]
    pub fn check(&self, returned: Returned<CUresult>) -> Result<()> {
        if returned.value == CUDA_SUCCESS { Ok(()) } else { Err(self.error(returned)) }
    }

    #[cold]
    pub fn error(&self, Returned { function, value: code }: Returned<CUresult>) -> Error {
        let mut name = ptr::null();
        // SAFETY: the driver gives static text, or for a code that it does not know, nothing.
        let name = unsafe {
            let known = self.api.cuGetErrorName(code, &mut name).value == CUDA_SUCCESS;
            if known && !name.is_null() { CStr::from_ptr(name) } else { c"error" }
        };
        let name = name.to_string_lossy();
        let message = format!("{function} failed with {name} ({code}){}", advice(function, code));
        Error::new(status_of(function, code), message).with_vendor_code(code.into())
    }

    /// Logs a failure that no call can report. That of a lost device is no news.
    pub fn warn(&self, result: Result<()>) {
        if let Some(error) = result.err().filter(|error| error.status() != status::DEVICE_LOST) {
            self.host.log(LOG_WARN, error);
        }
    }
}

fn status_of(function: &str, code: CUresult) -> Status {
    match (function, code) {
        ("cuInit" | "cuDeviceGetCount", CUDA_ERROR_NO_DEVICE) => status::NO_DEVICE,
        ("cuInit" | "cuDriverGetVersion" | "cuDeviceGetCount", _) => status::BAD_DRIVER,
        // After these, every call in the context fails and none of its work runs. The first two come
        // at exit and in a forked child, and as a lost device they are harmless to whatever is being
        // released (GPU-04).
        (
            _,
            CUDA_ERROR_DEINITIALIZED
            | CUDA_ERROR_NOT_INITIALIZED
            | CUDA_ERROR_CONTAINED
            | CUDA_ERROR_ILLEGAL_ADDRESS
            | CUDA_ERROR_LAUNCH_TIMEOUT
            | CUDA_ERROR_CONTEXT_IS_DESTROYED
            | CUDA_ERROR_ASSERT
            | CUDA_ERROR_HARDWARE_STACK_ERROR..=CUDA_ERROR_LAUNCH_FAILED
            | CUDA_ERROR_TENSOR_MEMORY_LEAK
            | CUDA_ERROR_MPS_CLIENT_TERMINATED,
        ) => status::DEVICE_LOST,
        // Some drivers say this when the system will not map or pin so much.
        ("cuMemHostAlloc", CUDA_ERROR_OPERATING_SYSTEM) => status::OUT_OF_MEMORY,
        // Of an allocation only the length can be invalid, and of a look-up only the name.
        (_, CUDA_ERROR_OUT_OF_MEMORY)
        | ("cuMemAlloc_v2" | "cuMemHostAlloc" | "cuMemAllocManaged", CUDA_ERROR_INVALID_VALUE) => {
            status::OUT_OF_MEMORY
        }
        (
            "cuModuleGetFunction" | "cuModuleGetGlobal_v2",
            CUDA_ERROR_NOT_FOUND | CUDA_ERROR_INVALID_VALUE,
        ) => status::NOT_FOUND,
        (
            "cuLaunchKernel",
            CUDA_ERROR_INVALID_VALUE
            | CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
            | CUDA_ERROR_INVALID_CLUSTER_SIZE,
        ) => status::INVALID_LAUNCH,
        (_, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
        | ("cuMemHostRegister_v2", CUDA_ERROR_OPERATING_SYSTEM)
        | (
            "cuMemHostRegister_v2" | "cuMemHostGetDevicePointer_v2" | "cuCtxSetLimit",
            CUDA_ERROR_INVALID_VALUE,
        ) => status::INVALID_ARGUMENT,
        (_, CUDA_ERROR_NO_BINARY_FOR_GPU) => status::WRONG_ARCHITECTURE,
        (
            _,
            CUDA_ERROR_INVALID_IMAGE
            | CUDA_ERROR_INVALID_PTX
            | CUDA_ERROR_INVALID_SOURCE
            | CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND
            | CUDA_ERROR_SHARED_OBJECT_INIT_FAILED,
        )
        | ("cuModuleLoadDataEx", CUDA_ERROR_NOT_FOUND) => status::INVALID_IMAGE,
        (
            _,
            CUDA_ERROR_JIT_COMPILER_NOT_FOUND
            | CUDA_ERROR_UNSUPPORTED_PTX_VERSION
            | CUDA_ERROR_JIT_COMPILATION_DISABLED
            | CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC
            | CUDA_ERROR_UNSUPPORTED_LIMIT
            | CUDA_ERROR_NOT_SUPPORTED,
        ) => status::UNSUPPORTED,
        _ => status::FAILED,
    }
}

/// Whether a code may be that of one failed call, or of a context that is ruined for good. A GPU that
/// has dropped off the bus gives the last of these.
pub fn may_be_sticky(code: CUresult) -> bool {
    matches!(
        code,
        CUDA_ERROR_ECC_UNCORRECTABLE
            | CUDA_ERROR_NVLINK_UNCORRECTABLE
            | CUDA_ERROR_EXTERNAL_DEVICE
            | CUDA_ERROR_UNKNOWN
    )
}

fn advice(function: &str, code: CUresult) -> &'static str {
    match (function, code) {
        (_, CUDA_ERROR_STUB_LIBRARY) => ": libcuda.so.1 is the toolkit's link stub, not a driver",
        (_, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH | CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE) => {
            ": libcuda.so.1 does not match the kernel module"
        }
        (_, CUDA_ERROR_UNSUPPORTED_PTX_VERSION) => ": the PTX is newer than the driver",
        (_, CUDA_ERROR_NOT_INITIALIZED) => ": was CUDA started before this process forked?",
        (_, CUDA_ERROR_DEVICE_UNAVAILABLE) => ": the GPU's compute mode keeps this process out",
        (_, CUDA_ERROR_SYSTEM_NOT_READY) => ": is NVIDIA's fabric manager running?",
        _ => "",
    }
}
