//! The host's services.

use std::ffi::{CStr, CString, c_void};
use std::fmt;
use std::ptr::NonNull;
use std::sync::{Arc, PoisonError, RwLock};

use tenon_abi::{Services, Version};

/// What the host does for one instance. A clone that outlives the instance does nothing.
#[derive(Clone, Debug)]
pub struct Host(Arc<Shared>);

#[derive(Debug)]
struct Shared(RwLock<Services>);

// SAFETY: the ABI lets any thread call the services, and `context` is only passed back to them.
unsafe impl Send for Shared {}
// SAFETY: as for `Send`.
unsafe impl Sync for Shared {}

impl Host {
    /// The ABI version agreed in the handshake.
    pub fn version(&self) -> Version {
        self.with(|services| Version::new(services.abi_major, services.abi_minor))
    }

    /// Logs one line at one of the ABI's `LOG_*` levels, if the host keeps a log.
    pub fn log(&self, level: u32, message: impl fmt::Display) {
        let line = CString::new(message.to_string().replace('\0', " ")).unwrap_or_default();
        self.with(|services| {
            if let Some(log) = services.log {
                // SAFETY: the slot is still set, so the loan has not ended.
                unsafe { log(services.context, level, line.as_ptr()) }
            }
        });
    }

    /// The table of the host extension called `name/revision`, which lasts as long as the instance.
    pub fn extension(&self, name: &CStr) -> Option<NonNull<c_void>> {
        self.with(|services| {
            // SAFETY: the slot is still set, so the loan has not ended.
            let table = unsafe { services.get_extension?(services.context, name.as_ptr()) };
            NonNull::new(table.cast_mut())
        })
    }

    fn with<T>(&self, call: impl FnOnce(&Services) -> T) -> T {
        call(&self.0.0.read().unwrap_or_else(PoisonError::into_inner))
    }
}

/// The time for which the host's services may be called. Dropping it silences every [`Host`].
#[derive(Debug)]
pub(crate) struct Loan(Host);

impl Loan {
    pub(crate) fn new(services: Services) -> Self {
        Self(Host(Arc::new(Shared(RwLock::new(services)))))
    }

    pub(crate) fn host(&self) -> Host {
        self.0.clone()
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut services = self.0.0.0.write().unwrap_or_else(PoisonError::into_inner);
        (services.log, services.get_extension) = (None, None);
    }
}
