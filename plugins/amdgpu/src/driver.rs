//! Binds `libamdhip64`, says what its codes mean, and makes calls on one device.

pub mod api;

use std::ffi::{CStr, c_int};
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
        unsafe {
            driver.check(api.hipInit(0))?;
            driver.check(api.hipRuntimeGetVersion(&mut version))?;
        }
        driver.release = (version / 10_000_000, version / 100_000 % 100);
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

    #[cold]
    fn error(&self, Returned { function, value: code }: Returned<hipError_t>) -> Error {
        self.forget_error();
        // SAFETY: HIP gives static text.
        let name = unsafe {
            let name = self.api.hipGetErrorName(code).value;
            if name.is_null() { c"error" } else { CStr::from_ptr(name) }
        };
        let message = format!("{function} failed with {} ({code})", name.to_string_lossy());
        Error::new(status_of(function, code), message).with_vendor_code(code.into())
    }

    /// Clears the thread's last error, which the application would take for one of its own.
    fn forget_error(&self) {
        // SAFETY: it takes no argument.
        _ = unsafe { self.api.hipGetLastError() };
    }

    /// Logs a failure that no call can report. That of a lost device is no news.
    fn warn(&self, result: Result<()>) {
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
        (_, hipErrorOutOfMemory) | ("hipMalloc" | "hipHostMalloc", hipErrorInvalidValue) => {
            status::OUT_OF_MEMORY
        }
        (
            "hipModuleGetFunction" | "hipModuleGetGlobal",
            hipErrorNotFound | hipErrorInvalidValue,
        ) => status::NOT_FOUND,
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

/// One device, on which calls are made whichever is the thread's current one.
pub struct Context {
    /// A copy, so that a launch finds the functions without following another pointer.
    pub driver: Driver,
    pub ordinal: c_int,
}

impl Context {
    /// Makes one call on this device, and then restores the caller's (GPU-01).
    #[inline]
    pub fn call(&self, call: impl FnOnce(&Api) -> Returned<hipError_t>) -> Result<()> {
        let _restore = self.enter().map_err(|failed| self.driver.error(failed))?;
        self.driver.check(call(&self.driver.api))
    }

    /// Makes one call that tells whether work has finished.
    #[inline]
    pub fn query(&self, call: impl FnOnce(&Api) -> Returned<hipError_t>) -> Result<bool> {
        let _restore = self.enter().map_err(|failed| self.driver.error(failed))?;
        let returned = call(&self.driver.api);
        if returned.value != hipErrorNotReady {
            return self.driver.check(returned).map(|()| true);
        }
        // Before ROCm 7 this too became the last error. From 7 on, the last error is still the
        // application's own, and must stay.
        if self.driver.release < (7, 0) {
            self.driver.forget_error();
        }
        Ok(false)
    }

    /// Makes one call that waits for work or ends an object, even if the device cannot be made
    /// current. Skipping it would leak, or free memory under running work, and HIP can tell the
    /// device from the object.
    #[inline]
    pub fn insist(&self, call: impl FnOnce(&Api) -> Returned<hipError_t>) -> Result<()> {
        let _restore = self.enter().inspect_err(|_| self.driver.forget_error());
        self.driver.check(call(&self.driver.api))
    }

    /// As [`insist`](Self::insist), for a destructor.
    pub fn discard(&self, call: impl FnOnce(&Api) -> Returned<hipError_t>) {
        self.driver.warn(self.insist(call));
    }

    #[inline]
    fn enter(&self) -> Result<Option<Restore<'_>>, Returned<hipError_t>> {
        let succeeded = |it: Returned<_>| if it.value == hipSuccess { Ok(()) } else { Err(it) };
        let mut current = 0;
        // SAFETY: the pointer is to a local.
        succeeded(unsafe { self.driver.api.hipGetDevice(&mut current) })?;
        if current == self.ordinal {
            return Ok(None);
        }
        // SAFETY: the ordinal is below the count.
        succeeded(unsafe { self.driver.api.hipSetDevice(self.ordinal) })?;
        Ok(Some(Restore { driver: &self.driver, ordinal: current }))
    }
}

/// Makes the caller's device current again. A failure is only logged: the call before it has had
/// its effect, and the caller must learn of that.
struct Restore<'a> {
    driver: &'a Driver,
    ordinal: c_int,
}

impl Drop for Restore<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: HIP gave this ordinal.
        let returned = unsafe { self.driver.api.hipSetDevice(self.ordinal) };
        if returned.value != hipSuccess {
            self.driver.warn(self.driver.check(returned));
        }
    }
}
