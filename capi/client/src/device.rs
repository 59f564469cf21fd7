//! Starting the runtime, and finding and describing devices.

use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use tenon_abi::{ABI_MAJOR, DeviceInfo, PlatformInfo, PoolStats};
use tenon_capi_sys as sys;

use crate::{Device, Result, call, call_for};

/// Counts one more user of the runtime, who needs at least this minor version.
pub fn init(minor: u16) -> Result<()> {
    // SAFETY: it takes only the error.
    call(|error| unsafe { sys::tenon_init(ABI_MAJOR, minor, error) })
}

/// Balances one [`init`].
///
/// # Safety
/// If it is the last, nothing uses the memory of any device afterwards.
pub unsafe fn shutdown() -> Result<()> {
    // SAFETY: the caller's promise.
    call(|error| unsafe { sys::tenon_shutdown(error) })
}

/// A plugin that passed the gate, as its manifest describes it.
#[derive(Clone, Debug)]
pub struct Plugin {
    /// Its name.
    pub name: CString,
    /// Its own version.
    pub version: CString,
    /// The image formats that it loads, separated by spaces.
    pub formats: CString,
}

/// Each plugin that passed the gate, in the order of the search path. None is loaded.
pub fn accepted_plugins() -> Result<Vec<Plugin>> {
    // SAFETY: the output is writable.
    let count = call_for(|count, error| unsafe { sys::tenon_plugin_count(count, error) })?;
    let mut plugins = Vec::new();
    for index in 0..count {
        // SAFETY: it is numbers and pointers, for which zero is a value.
        let mut info: sys::PluginInfo = unsafe { MaybeUninit::zeroed().assume_init() };
        info.size = size_of_val(&info) as u32;
        // SAFETY: `info` has the size that it states.
        call(|error| unsafe { sys::tenon_plugin_describe(index, &mut info, error) })?;
        if info.reason.is_null() {
            // SAFETY: the runtime's text is terminated, and lasts until the last shutdown.
            let text = |text| unsafe { CStr::from_ptr(text) }.to_owned();
            let [name, version, formats] = [info.name, info.version, info.formats].map(text);
            plugins.push(Plugin { name, version, formats });
        }
    }
    Ok(plugins)
}

/// The devices of one plugin, which is started if need be. No other plugin is loaded.
pub fn devices(plugin: &CStr) -> Result<Vec<Device>> {
    let list = |handles: &mut [_]| {
        let (first, capacity) = (handles.as_mut_ptr(), handles.len() as u32);
        // SAFETY: the array has the stated capacity.
        call_for(|count, error| unsafe {
            sys::tenon_devices(plugin.as_ptr(), first, capacity, count, error)
        })
    };
    let mut handles = vec![null_mut(); list(&mut [])? as usize];
    list(&mut handles)?;
    Ok(handles.into_iter().map(Device).collect())
}

impl Device {
    /// What the device is. It is not opened.
    pub fn describe(self) -> Result<DeviceInfo> {
        // SAFETY: the default states its own size.
        call_for(|info, error| unsafe { sys::tenon_device_describe(self.0, info, error) })
    }

    /// What the device's driver is.
    pub fn platform(self) -> Result<PlatformInfo> {
        // SAFETY: the default states its own size.
        call_for(|info, error| unsafe {
            sys::tenon_device_platform(self.0, null_mut(), info, error)
        })
    }

    /// Opens the device now, unless it is open.
    pub fn open(self) -> Result<()> {
        // SAFETY: the options may be null.
        call(|error| unsafe { sys::tenon_device_open(self.0, std::ptr::null(), error) })
    }

    /// The counters of the device's stream pool.
    pub fn pool_stats(self) -> Result<PoolStats> {
        // SAFETY: the default states its own size.
        call_for(|stats, error| unsafe { sys::tenon_device_pool_stats(self.0, stats, error) })
    }

    /// The rank of an image that the device could load. The highest suits it best.
    pub fn check_image(self, image: &[u8]) -> Result<u32> {
        let (start, length) = (image.as_ptr().cast(), image.len() as u64);
        // SAFETY: the image is readable, and the output writable.
        call_for(|rank, error| unsafe {
            sys::tenon_image_check(self.0, start, length, rank, error)
        })
    }
}
