//! Makes calls on one device, leaves the calling thread as it found it (GPU-01), and decides when
//! the device may be called lost.
//!
//! From ROCm 7 a fault stops only its own hardware queue, but HIP then fails every call in the
//! process at once. Other work goes on, and nothing can wait for it any more. Device memory is safe,
//! since HIP frees none from then on. So the device is lost only if none of its unfinished work can
//! touch host memory. Otherwise every call gives `FAILED`, after which the host assumes that the
//! work goes on.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tenon_plugin_support::{Callbacks, Registrations, Returned};
use tenon_sdk::{Error, Result, status};

use crate::driver::Driver;
use crate::driver::api::*;
use crate::queue::Queue;

const CANNOT_WAIT: &str = "HIP can no longer wait for work that may still use host memory";

/// The host memory that an instance's kernels can reach.
#[derive(Default)]
pub struct MappedMemory {
    /// How many pinned or managed allocations and registrations HIP holds.
    pub count: AtomicUsize,
    /// Whether a range has been registered in which this release of HIP misplaces fills.
    pub misplaces_fills: AtomicBool,
    /// Whether the caller has a device address of host memory on which this release's copies crash.
    pub has_aliases: AtomicBool,
    pub registrations: Registrations<()>,
}

/// One device, on which calls are made whichever is the thread's current one.
pub struct Context {
    /// A copy, so that a launch finds the functions without following another pointer.
    pub driver: Driver,
    pub ordinal: c_int,
    pub mapped: Arc<MappedMemory>,
    /// Whether kernels can reach all host memory.
    pub maps_everything: bool,
    pub callbacks: Callbacks,
    pub queues: Mutex<Vec<Arc<Queue>>>,
}

impl Context {
    /// Runs `calls` with this device current. Enough for queueing work, which no capture forbids.
    #[inline]
    pub fn enter<T>(&self, calls: impl FnOnce(&Api) -> T) -> Result<T> {
        let _restore = self.make_current().map_err(|failed| self.error(failed))?;
        Ok(calls(&self.driver.api))
    }

    /// Makes one call on this device, even while the application captures a graph.
    pub fn call(&self, call: impl FnOnce(&Api) -> Returned<hipError_t>) -> Result<()> {
        let _mode = self.relax_capture();
        self.check(self.enter(call)?)
    }

    /// Makes one call that frees an object, even if the device cannot be made current: HIP can tell
    /// the device from the object, and skipping the call would leak.
    pub fn release(&self, call: impl FnOnce(&Api) -> Returned<hipError_t>) -> Result<()> {
        let _mode = self.relax_capture();
        let _restore = self.make_current().inspect_err(|_| self.driver.forget_error());
        self.check(call(&self.driver.api))
    }

    /// As [`release`](Self::release), for a destructor.
    pub fn release_or_warn(&self, call: impl FnOnce(&Api) -> Returned<hipError_t>) {
        self.driver.warn(self.release(call));
    }

    /// Makes a call about a stream or an event, which needs no current device. The caller checks its
    /// result once it holds no [`QueryGuard`](crate::query_guard::QueryGuard).
    #[inline]
    pub fn ask(&self, call: impl FnOnce(&Api) -> Returned<hipError_t>) -> Returned<hipError_t> {
        let _mode = self.relax_capture();
        call(&self.driver.api)
    }

    #[inline]
    pub fn check(&self, returned: Returned<hipError_t>) -> Result<()> {
        if returned.value == hipSuccess { Ok(()) } else { Err(self.error(returned)) }
    }

    /// Whether a query or a wait has seen the work finish.
    ///
    /// Before 6.1, HIP refuses most of them during any capture, whatever the thread's mode. That
    /// counts as not having seen it.
    #[inline]
    pub fn is_done(&self, returned: Returned<hipError_t>) -> Result<bool> {
        let refused =
            returned.value == hipErrorStreamCaptureUnsupported && self.driver.release < (6, 1);
        if returned.value != hipErrorNotReady && !refused {
            return self.check(returned).map(|()| true);
        }
        // Before ROCm 7 this too became the last error. From 7 on, the last error is still the
        // application's own, and must stay.
        if self.driver.release < (7, 0) {
            self.driver.forget_error();
        }
        Ok(false)
    }

    pub fn queues(&self) -> MutexGuard<'_, Vec<Arc<Queue>>> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cold]
    fn error(&self, returned: Returned<hipError_t>) -> Error {
        let error = self.driver.error(returned);
        if error.status() != status::DEVICE_LOST {
            return error;
        }
        self.callbacks.cancel();
        if returned.value == hipErrorDeinitialized || !self.may_touch_host_memory() {
            return error;
        }
        Error::new(status::FAILED, format_args!("{error}: {CANNOT_WAIT}"))
            .with_vendor_code(error.vendor_code())
    }

    fn may_touch_host_memory(&self) -> bool {
        let is_mapped = self.maps_everything || self.mapped.count.load(Ordering::SeqCst) > 0;
        self.queues().iter().any(|queue| queue.may_be_copying() || is_mapped && queue.may_be_busy())
    }

    #[inline]
    fn make_current(&self) -> Result<Option<RestoreDevice<'_>>, Returned<hipError_t>> {
        let succeeded = |it: Returned<_>| if it.value == hipSuccess { Ok(()) } else { Err(it) };
        let mut current = 0;
        // SAFETY: the pointer is to a local.
        succeeded(unsafe { self.driver.api.hipGetDevice(&mut current) })?;
        if current == self.ordinal {
            return Ok(None);
        }
        // SAFETY: the ordinal is below the count.
        succeeded(unsafe { self.driver.api.hipSetDevice(self.ordinal) })?;
        Ok(Some(RestoreDevice(&self.driver, current)))
    }

    /// While any thread captures a graph in the global mode, a wait, a query or an allocation fails
    /// and ruins that capture, unless the calling thread's mode is relaxed.
    #[inline]
    fn relax_capture(&self) -> Option<RestoreMode<'_>> {
        let mut mode = hipStreamCaptureModeRelaxed;
        // SAFETY: the pointer is to a local. After a failure it is unchanged.
        if unsafe { self.driver.api.hipThreadExchangeStreamCaptureMode(&mut mode) }?.value
            != hipSuccess
        {
            self.driver.forget_error();
        }
        (mode != hipStreamCaptureModeRelaxed).then(|| RestoreMode(&self.driver, mode))
    }
}

/// Makes the caller's device current again. A failure is only logged: the call before it has had
/// its effect, and the caller must learn of that.
struct RestoreDevice<'a>(&'a Driver, c_int);

impl Drop for RestoreDevice<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: HIP gave this ordinal.
        self.0.warn(self.0.check(unsafe { self.0.api.hipSetDevice(self.1) }));
    }
}

/// Gives the thread its capture mode back. As for [`RestoreDevice`], a failure is only logged.
struct RestoreMode<'a>(&'a Driver, hipStreamCaptureMode);

impl Drop for RestoreMode<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the pointer is to a field.
        let returned = unsafe { self.0.api.hipThreadExchangeStreamCaptureMode(&mut self.1) };
        self.0.warn(returned.map_or(Ok(()), |returned| self.0.check(returned)));
    }
}
