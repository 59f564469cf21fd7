//! An open device.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tenon_abi::{self as abi, DeviceInfo, DeviceOptions, MemoryInfo, PoolStats};

use super::flags::LiveFlags;
use super::{Call, Handle, Instance, Table, call, lock};

/// Closed when dropped.
pub(crate) struct Device {
    pub info: DeviceInfo,
    instance: Instance,
    raw: Handle<abi::Device>,
    leaves_to_close: AtomicBool,
    pub(super) holds: Mutex<Vec<Arc<LiveFlags>>>,
}

impl Instance {
    /// Opens the device under test.
    pub fn open(&self, stream_limit: u32) -> Call<Device> {
        let options = DeviceOptions { stream_limit, ..DeviceOptions::default() };
        // SAFETY: the struct is whole.
        unsafe { self.open_with(self.index(), &options) }
    }

    /// # Safety
    ///
    /// `options` is as long as it states.
    pub unsafe fn open_with(&self, index: u32, options: *const DeviceOptions) -> Call<Device> {
        let (table, mut raw) = (self.table(), ptr::null_mut());
        let info = self.device_info(self.index())?;
        // SAFETY: the instance is live, and the caller vouches for `options`.
        unsafe { call!(table.device_open(self.raw(), index, options, &mut raw)) }?;
        let (instance, raw) = (self.clone(), Handle(raw));
        Ok(Device { info, instance, raw, leaves_to_close: false.into(), holds: Mutex::default() })
    }
}

impl Device {
    pub fn instance(&self) -> &Instance {
        &self.instance
    }

    pub fn table(&self) -> &Table {
        self.instance.table()
    }

    pub fn raw(&self) -> *mut abi::Device {
        self.raw.0
    }

    pub fn has(&self, capability: u64) -> bool {
        self.info.capabilities & capability != 0
    }

    /// `wanted` bytes, or as many as a check may take in one buffer of a small device.
    pub fn affordable(&self, wanted: usize) -> usize {
        wanted.min((self.info.memory_size / 8) as usize & !7)
    }

    pub fn stats(&self) -> Call<PoolStats> {
        let (table, mut stats) = (self.table(), PoolStats::default());
        // SAFETY: the device is open, and the struct is whole.
        unsafe { call!(table.pool_stats(self.raw(), &mut stats)) }.map(|()| stats)
    }

    pub fn memory_info(&self) -> Call<MemoryInfo> {
        let (table, mut info) = (self.table(), MemoryInfo::default());
        // SAFETY: the device is open, and the struct is whole.
        unsafe { call!(table.memory_info(self.raw(), &mut info)) }.map(|()| info)
    }

    /// From now on, dropping memory, a module or a kernel leaves it for `device_close` to free.
    ///
    /// Work may then be in flight at any return. It also avoids frees, which may wait for it.
    pub fn leave_to_close(&self) {
        self.leaves_to_close.store(true, Ordering::Relaxed);
    }

    pub(super) fn leaves_to_close(&self) -> bool {
        self.leaves_to_close.load(Ordering::Relaxed)
    }

    /// Frees something that work may use, unless that is left to `device_close`.
    pub(super) fn free(&self, free: impl FnOnce(&Table) -> Call) {
        if !self.leaves_to_close() {
            self.table().notes.released(free(self.table()));
        }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        let (table, holds) = (self.table(), lock(&self.holds));
        holds.iter().for_each(|hold| hold.conclude(&table.notes));
        // SAFETY: the device's objects borrow it, so no call is using it.
        table.notes.released(unsafe { call!(table.device_close(self.raw())) });
        holds.iter().for_each(|hold| hold.forget());
    }
}
