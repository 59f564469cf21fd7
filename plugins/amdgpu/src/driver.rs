//! Binds `libamdhip64`, and says what its codes mean.

pub mod api;

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::path::PathBuf;

use api::*;
use tenon_plugin_support::{Library, Returned, c_text, secure_env};
use tenon_sdk::abi::{LOG_WARN, Status};
use tenon_sdk::{Error, Host, Result, status};

const SONAMES: [&str; 3] = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];

#[cfg(not(feature = "linked"))]
tenon_plugin_support::dlopen_note! {
    feature: "amdgpu",
    description: "Runs kernels on AMD GPUs",
    sonames: ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"]
}

/// ROCm 5.0 numbered the device attributes anew.
const OLDEST_RELEASE: (c_int, c_int) = (5, 0);
/// HIP 6.3 crashes at exit on any thread that has used it but did not load it: a static destructor
/// reads a thread-local object that is already freed. 6.1 is sound, and the releases between and
/// after have not been tried.
const CRASHES_AT_EXIT: Range<(c_int, c_int)> = (6, 2)..(7, 0);

const KEPT: &str = "as does every call since a fault on one of this process's GPUs";

/// A started HIP runtime.
#[derive(Clone)]
pub struct Driver {
    pub api: Api,
    /// The major and minor version.
    pub release: (c_int, c_int),
    file: Option<String>,
    host: Host,
}

impl Driver {
    pub fn start(host: Host) -> Result<Self> {
        // SAFETY: the library is AMD's.
        let (api, library) = unsafe {
            let library = match cfg!(feature = "linked") {
                true => Library::linked(),
                false => Library::open(&SONAMES, &folders())?,
            };
            (Api::bind(&library)?, library)
        };
        let mut driver = Self { api, release: (0, 0), file: library.file_of("hipInit"), host };
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        let (started, told) = unsafe { (api.hipInit(0), api.hipRuntimeGetVersion(&mut version)) };
        driver.release = (version / 10_000_000, version / 100_000 % 100);
        // The crash needs no GPU, and without one HIP may not tell its release.
        if version == 0 || CRASHES_AT_EXIT.contains(&driver.release) {
            library.renew_thread_locals_at_exit();
        }
        driver.check(started).and(driver.check(told))?;
        if driver.release < OLDEST_RELEASE {
            let message = format!("{} is too old: 5.0 or later is needed", driver.name());
            return Err(Error::new(status::BAD_DRIVER, message));
        }
        // Each release must have the function that `architecture` calls for it.
        let properties = match driver.release {
            (5, _) => "hipGetDeviceProperties",
            _ => "hipGetDevicePropertiesR0600",
        };
        // SAFETY: the function is not called through this type.
        unsafe { library.required::<unsafe extern "C" fn()>(properties) }?;
        Ok(driver)
    }

    /// A device's target id, which only the struct of all its properties tells.
    pub fn architecture(&self, ordinal: c_int) -> Result<String> {
        let mut properties: hipDeviceProp_tR0600 = [0; size_of::<hipDeviceProp_tR0600>() / 8];
        let (api, to) = (&self.api, &raw mut properties);
        // SAFETY: the buffer holds the larger of the two structs.
        let (returned, offset) = unsafe {
            match self.release {
                (5, _) => (api.hipGetDeviceProperties(to.cast(), ordinal), ARCH_NAME_OFFSET),
                _ => (api.hipGetDevicePropertiesR0600(to, ordinal), ARCH_NAME_OFFSET_R0600),
            }
        };
        self.check(returned.expect("`start` found the function"))?;
        Ok(c_text(&properties.map(u64::to_ne_bytes).as_flattened()[offset..][..ARCH_NAME_SIZE]))
    }

    pub fn name(&self) -> String {
        let file = self.file.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
        format!("HIP runtime {}.{}{file}", self.release.0, self.release.1)
    }

    #[inline]
    pub fn check(&self, returned: Returned<hipError_t>) -> Result<()> {
        if returned.value == hipSuccess { Ok(()) } else { Err(self.error(returned)) }
    }

    /// Whether HIP keeps a kilobyte or two for each call of an unbroken run of records, or of one
    /// of callbacks, until the stream is destroyed. One call of the other kind frees them.
    pub fn keeps_markers(&self) -> bool {
        self.release >= (6, 2)
    }

    /// Whether a kernel's fault makes HIP fail every later call, where earlier releases abort.
    pub fn keeps_queue_errors(&self) -> bool {
        self.release >= (7, 0)
    }

    #[cold]
    pub fn error(&self, Returned { function, value: code }: Returned<hipError_t>) -> Error {
        // A kept error has one of the codes of ordinary failures, but this call has no other.
        // SAFETY: the pointer is to a temporary.
        let is_kept =
            self.keeps_queue_errors() && unsafe { self.api.hipGetDevice(&mut 0) }.value == code;
        self.forget_error();
        // SAFETY: HIP gives static text.
        let name = unsafe {
            let name = self.api.hipGetErrorName(code).value;
            if name.is_null() { c"error" } else { CStr::from_ptr(name) }
        };
        let message = format!("{function} failed with {} ({code})", name.to_string_lossy());
        let error = match status_of(function, code) {
            status @ (status::NO_DEVICE | status::BAD_DRIVER) => Error::new(status, message),
            _ if is_kept => Error::new(status::DEVICE_LOST, format_args!("{message}, {KEPT}")),
            status => Error::new(status, message),
        };
        error.with_vendor_code(code.into())
    }

    /// Clears the thread's last error, which the application would take for one of its own.
    pub fn forget_error(&self) {
        // SAFETY: it takes no argument.
        _ = unsafe { self.api.hipGetLastError() };
    }

    /// Logs a failure that no call can report. That of a lost device is no news.
    pub fn warn(&self, result: Result<()>) {
        if let Some(error) = result.err().filter(|error| error.status() != status::DEVICE_LOST) {
            self.host.log(LOG_WARN, error);
        }
    }
}

/// The installation that the user names, the dynamic loader's path, then AMD's usual place.
fn folders() -> Vec<PathBuf> {
    let named = secure_env("ROCM_PATH").map(|root| PathBuf::from(root).join("lib"));
    named.into_iter().chain(["".into(), "/opt/rocm/lib".into()]).collect()
}

#[expect(non_upper_case_globals, reason = "HIP's names")]
fn status_of(function: &str, code: hipError_t) -> Status {
    match (function, code) {
        // Where there is no GPU, the first call into ROCm 5 gives the second of these.
        ("hipInit" | "hipGetDeviceCount", hipErrorNoDevice | hipErrorInvalidDevice) => {
            status::NO_DEVICE
        }
        ("hipInit" | "hipRuntimeGetVersion" | "hipGetDeviceCount", _) => status::BAD_DRIVER,
        // From a launch, `hipErrorLaunchFailure` is a refusal. Only from a later call is it a fault.
        (
            "hipModuleLaunchKernel",
            hipErrorInvalidValue
            | hipErrorInvalidConfiguration
            | hipErrorLaunchOutOfResources
            | hipErrorLaunchFailure,
        ) => status::INVALID_LAUNCH,
        // The first comes at exit, and as a lost device it is harmless to whatever is being released
        // (GPU-04).
        (
            _,
            hipErrorDeinitialized
            | hipErrorECCNotCorrectable
            | hipErrorIllegalAddress
            | hipErrorLaunchTimeOut
            | hipErrorAssert
            | hipErrorLaunchFailure,
        ) => status::DEVICE_LOST,
        // Of an allocation only the length can be invalid, and of a look-up only the name.
        (_, hipErrorOutOfMemory)
        | ("hipMalloc" | "hipHostMalloc" | "hipMallocManaged", hipErrorInvalidValue) => {
            status::OUT_OF_MEMORY
        }
        (
            "hipModuleGetFunction" | "hipModuleGetGlobal",
            hipErrorNotFound | hipErrorInvalidValue,
        ) => status::NOT_FOUND,
        (
            "hipHostRegister" | "hipHostGetDevicePointer" | "hipDeviceSetLimit",
            hipErrorInvalidValue,
        ) => status::INVALID_ARGUMENT,
        (_, hipErrorUnsupportedLimit | hipErrorNotSupported) => status::UNSUPPORTED,
        (_, hipErrorNoBinaryForGpu) => status::WRONG_ARCHITECTURE,
        (
            _,
            hipErrorInvalidImage
            | hipErrorInvalidKernelFile
            | hipErrorSharedObjectSymbolNotFound
            | hipErrorSharedObjectInitFailed,
        )
        | ("hipModuleLoadData", hipErrorInvalidValue) => status::INVALID_IMAGE,
        _ => status::FAILED,
    }
}
