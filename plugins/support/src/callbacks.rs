//! Host callbacks, on the `StreamAddCallback` that both drivers have.
//!
//! That call, unlike `LaunchHostFunc`, is made after a fault too, so what it was given is freed.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, PoisonError, RwLock};

use tenon_sdk::{Callback, Result};

/// A device's callbacks. The flag says that they are cancelled, and is read-locked while one runs.
#[derive(Debug, Default)]
pub struct Callbacks(Arc<RwLock<bool>>);

struct Pending {
    cancelled: Arc<RwLock<bool>>,
    callback: Callback,
}

impl Callbacks {
    /// Gives `add` the function and the pointer to pass to the driver.
    ///
    /// # Safety
    ///
    /// The callback may be run once. The driver calls the function at most once, and never if `add`
    /// fails.
    pub unsafe fn enqueue(
        &self,
        callback: Callback,
        add: impl FnOnce(*mut c_void, *mut c_void) -> Result<()>,
    ) -> Result<()> {
        let pending = Box::into_raw(Box::new(Pending { cancelled: self.0.clone(), callback }));
        add(run as *mut c_void, pending.cast()).inspect_err(|error| {
            // A lost device may have taken the callback before it failed.
            if error.status() != tenon_sdk::status::DEVICE_LOST {
                // SAFETY: the driver has not kept the pointer.
                drop(unsafe { Box::from_raw(pending) });
            }
        })
    }

    /// Waits for the callbacks that are running, and lets no other start.
    pub fn cancel(&self) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = true;
    }
}

unsafe extern "C" fn run(_stream: *mut c_void, status: c_int, pending: *mut c_void) {
    // SAFETY: `enqueue` made the box, and the driver calls this once.
    let pending = unsafe { Box::from_raw(pending.cast::<Pending>()) };
    let cancelled = pending.cancelled.read().unwrap_or_else(PoisonError::into_inner);
    if status == 0 && !*cancelled {
        // SAFETY: the caller of `enqueue` vouched for it.
        unsafe { pending.callback.run() };
    }
}
