//! Makes calls in a device's primary context, and leaves the calling thread as it found it (GPU-01).

use std::{mem, ptr};

use tenon_plugin_support::{Callbacks, Handle, Returned};
use tenon_sdk::{Error, Result, status};

use crate::driver::api::*;
use crate::driver::{Driver, may_be_sticky};

/// A reference to a device's primary context.
pub struct Context {
    /// A copy, so that a launch finds the functions without following another pointer.
    pub driver: Driver,
    pub device: CUdevice,
    pub handle: Handle,
    pub callbacks: Callbacks,
}

impl Context {
    pub fn retain(driver: &Driver, device: CUdevice) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        driver.check(unsafe { driver.api.cuDevicePrimaryCtxRetain(&mut handle, device) })?;
        let (driver, callbacks) = (driver.clone(), Callbacks::default());
        Ok(Self { driver, device, handle: Handle(handle), callbacks })
    }

    /// Runs `calls` with this context current. Enough for queueing work, which no capture forbids.
    #[inline(always)]
    pub fn enter<T>(&self, calls: impl FnOnce(&Api) -> T) -> Result<T> {
        let _pop = self.make_current().map_err(|failed| self.error(failed))?;
        Ok(calls(&self.driver.api))
    }

    /// Makes this context current, and says whether that needs a [`pop`](Self::pop) later.
    pub fn push(&self) -> Result<bool> {
        Ok(self.make_current().map_err(|failed| self.error(failed))?.map(mem::forget).is_some())
    }

    pub fn pop(&self) -> Result<()> {
        // SAFETY: the pointer is to a temporary.
        self.check(unsafe { self.driver.api.cuCtxPopCurrent_v2(&mut ptr::null_mut()) })
    }

    /// Makes one call in this context, even while the application captures a graph.
    pub fn call(&self, call: impl FnOnce(&Api) -> Returned<CUresult>) -> Result<()> {
        let _mode = self.relax_capture();
        self.check(self.enter(call)?)
    }

    /// Makes one call that waits for work or asks about it, and tells whether that has finished.
    ///
    /// The driver finds the context from the stream or event, so it is entered only if the driver
    /// asks for one.
    #[inline(always)]
    pub fn ask(&self, mut call: impl FnMut(&Api) -> Returned<CUresult>) -> Result<bool> {
        let _mode = self.relax_capture();
        let mut returned = call(&self.driver.api);
        if returned.value == CUDA_ERROR_INVALID_CONTEXT {
            returned = self.enter(call)?;
        }
        match returned.value {
            CUDA_ERROR_NOT_READY => Ok(false),
            _ => self.check(returned).map(|()| true),
        }
    }

    /// Makes one call that waits for work.
    #[inline(always)]
    pub fn wait(&self, call: impl FnMut(&Api) -> Returned<CUresult>) -> Result<()> {
        match self.ask(call)? {
            true => Ok(()),
            false => Err(Error::new(status::FAILED, "a wait ended with CUDA_ERROR_NOT_READY")),
        }
    }

    /// Makes one call that frees an object, even if the context cannot be made current: the driver
    /// can tell the context from the object, and skipping the call would leak.
    pub fn release(&self, call: impl FnOnce(&Api) -> Returned<CUresult>) -> Result<()> {
        let _restore = (self.relax_capture(), self.make_current());
        self.check(call(&self.driver.api))
    }

    /// As [`release`](Self::release), for a destructor.
    pub fn release_or_warn(&self, call: impl FnOnce(&Api) -> Returned<CUresult>) {
        self.driver.warn(self.release(call));
    }

    #[inline]
    pub fn check(&self, returned: Returned<CUresult>) -> Result<()> {
        if returned.value == CUDA_SUCCESS { Ok(()) } else { Err(self.error(returned)) }
    }

    /// As [`check`](Self::check), for a call that may fail because another context is ruined.
    pub fn check_with_peer(&self, returned: Returned<CUresult>) -> Result<()> {
        match self.driver.check(returned) {
            Err(error)
                if error.status() == status::DEVICE_LOST && !self.repeats(returned.value) =>
            {
                let message = format!("the other device is lost: {error}");
                Err(Error::new(status::FAILED, message).with_vendor_code(error.vendor_code()))
            }
            _ => self.check(returned),
        }
    }

    #[cold]
    fn error(&self, returned: Returned<CUresult>) -> Error {
        let mut error = self.driver.error(returned);
        if may_be_sticky(returned.value) && self.repeats(returned.value) {
            let message = format!("{error}, as does every call on this device");
            error = Error::new(status::DEVICE_LOST, message).with_vendor_code(error.vendor_code());
        }
        if error.status() == status::DEVICE_LOST {
            self.callbacks.cancel();
        }
        error
    }

    /// Whether a call that has no other reason to fail gives this code too.
    fn repeats(&self, code: CUresult) -> bool {
        let entered = self.make_current();
        // SAFETY: the pointers are to temporaries.
        let probe = || unsafe { self.driver.api.cuMemGetInfo_v2(&mut 0, &mut 0) };
        entered.as_ref().map_or_else(|failed| *failed, |_| probe()).value == code
    }

    #[inline]
    fn make_current(&self) -> Result<Option<Pop<'_>>, Returned<CUresult>> {
        let (api, mut current) = (&self.driver.api, ptr::null_mut());
        // SAFETY: the pointer is to a local. After a failure it is still null.
        _ = unsafe { api.cuCtxGetCurrent(&mut current) };
        if current == self.handle.0 {
            return Ok(None);
        }
        // SAFETY: the context is retained.
        let pushed = unsafe { api.cuCtxPushCurrent_v2(self.handle.0) };
        if pushed.value == CUDA_SUCCESS { Ok(Some(Pop(&self.driver))) } else { Err(pushed) }
    }

    /// While any thread captures a graph in the global mode, a wait, a query or an allocation fails
    /// and ruins that capture, unless the calling thread's mode is relaxed.
    #[inline]
    fn relax_capture(&self) -> Option<RestoreMode<'_>> {
        let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a local. After a failure it is unchanged.
        _ = unsafe { self.driver.api.cuThreadExchangeStreamCaptureMode(&mut mode) };
        (mode != CU_STREAM_CAPTURE_MODE_RELAXED).then(|| RestoreMode(&self.driver, mode))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this ends the reference that `retain` took.
        let returned = unsafe { self.driver.api.cuDevicePrimaryCtxRelease_v2(self.device) };
        self.driver.warn(self.driver.check(returned));
    }
}

/// Pops a context that was pushed. A failure is only logged: the call between the two has had its
/// effect, and the caller must learn of that.
struct Pop<'a>(&'a Driver);

impl Drop for Pop<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this thread pushed the context, and the pointer is to a temporary.
        let returned = unsafe { self.0.api.cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        if returned.value != CUDA_SUCCESS {
            self.0.warn(self.0.check(returned));
        }
    }
}

/// Gives the thread its capture mode back. As for [`Pop`], a failure is only logged.
struct RestoreMode<'a>(&'a Driver, CUstreamCaptureMode);

impl Drop for RestoreMode<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the pointer is to a field.
        let returned = unsafe { self.0.api.cuThreadExchangeStreamCaptureMode(&mut self.1) };
        if let Some(failed) = returned.filter(|it| it.value != CUDA_SUCCESS) {
            self.0.warn(self.0.check(failed));
        }
    }
}
