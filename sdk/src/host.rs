//! The host's services.

use std::ffi::{CStr, c_void};
use std::fmt;
use std::ptr::NonNull;
use std::sync::{Arc, PoisonError, RwLock};

use tenon_abi::extension::ForeignRanges;
use tenon_abi::{self as abi, Extension, Growable, Services, Status, Version, status};

use crate::heap::try_format;
use crate::{Error, Result};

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
        let mut text = try_format(format_args!("{message}\0")).unwrap_or_default().into_bytes();
        text.iter_mut().rev().skip(1).filter(|byte| **byte == 0).for_each(|byte| *byte = b' ');
        let line = CStr::from_bytes_with_nul(&text).unwrap_or(c"no memory for a log message");
        self.with(|services| {
            if let Some(log) = services.log {
                // SAFETY: the slot is still set, so the instance is live.
                unsafe { log(services.context, level, line.as_ptr()) }
            }
        });
    }

    /// The table of the host extension called `name/revision`, which lasts as long as the instance.
    pub fn extension(&self, name: &CStr) -> Option<NonNull<c_void>> {
        self.with(|services| {
            // SAFETY: the slot is still set, so the instance is live.
            let table = unsafe { services.get_extension?(services.context, name.as_ptr()) };
            NonNull::new(table.cast_mut())
        })
    }

    /// Tells the host of device memory that one of the plugin's own extensions has allocated, so
    /// that it is accepted in copies, fills and launches. The device needs `CAP_FOREIGN_RANGES`. A
    /// host without `foreign-ranges/1` gives `UNSUPPORTED`.
    ///
    /// # Safety
    ///
    /// `device` is the handle that the extension was called with. The range is that device's memory
    /// until it is removed or the device is closed.
    pub unsafe fn add_foreign_range(
        &self,
        device: *mut abi::Device,
        address: u64,
        length: u64,
    ) -> Result<()> {
        self.call_foreign_ranges(|table, context, error| {
            // SAFETY: the caller vouches for the device and the range.
            table.range_add.map(|add| unsafe { add(context, device, address, length, error) })
        })
    }

    /// Withdraws a range from [`add_foreign_range`](Self::add_foreign_range), before it is freed.
    ///
    /// # Safety
    ///
    /// `device` is the handle that the extension was called with. No unfinished work uses the range.
    pub unsafe fn remove_foreign_range(
        &self,
        device: *mut abi::Device,
        address: u64,
    ) -> Result<()> {
        self.call_foreign_ranges(|table, context, error| {
            // SAFETY: the caller vouches for the device and the range.
            table.range_remove.map(|remove| unsafe { remove(context, device, address, error) })
        })
    }

    /// `call` gives `None` if its slot is null.
    fn call_foreign_ranges(
        &self,
        call: impl FnOnce(ForeignRanges, *mut c_void, *mut abi::Error) -> Option<Status>,
    ) -> Result<()> {
        let mut text = [0_u8; 256];
        let (message, capacity) = (text.as_mut_ptr().cast(), text.len() as u32);
        let mut error = abi::Error { capacity, message, ..Default::default() };
        // SAFETY: the host's table is as long as it states, and lasts as long as the instance.
        let read =
            |table: NonNull<c_void>| unsafe { ForeignRanges::read_from(table.as_ptr().cast()) };
        let table = self.extension(ForeignRanges::NAME).and_then(read);
        match table
            .and_then(|table| self.with(|services| call(table, services.context, &mut error)))
        {
            Some(status::OK) => Ok(()),
            Some(failure) => {
                let message = CStr::from_bytes_until_nul(&text).unwrap_or_default();
                Err(Error::new(failure, message.to_string_lossy()))
            }
            None => Err(Error::new(status::UNSUPPORTED, "the host lacks foreign-ranges/1")),
        }
    }

    fn with<T>(&self, call: impl FnOnce(&Services) -> T) -> T {
        call(&self.0.0.read().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Lasts for as long as the host's services may be called. Dropping it silences every [`Host`].
#[derive(Debug)]
pub(crate) struct ServicesGuard(Host);

impl ServicesGuard {
    pub(crate) fn new(services: Services) -> Self {
        Self(Host(Arc::new(Shared(RwLock::new(services)))))
    }

    pub(crate) fn host(&self) -> Host {
        self.0.clone()
    }
}

impl Drop for ServicesGuard {
    fn drop(&mut self) {
        let mut services = self.0.0.0.write().unwrap_or_else(PoisonError::into_inner);
        (services.log, services.get_extension) = (None, None);
    }
}
