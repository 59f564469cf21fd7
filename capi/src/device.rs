//! Finding, describing and opening devices.

use std::ffi::{CStr, c_char, c_void};

use tenon_abi::{Device, DeviceInfo, DeviceOptions, PlatformInfo, PoolStats};
use tenon_runtime::engine::{device, session};

use crate::boundary::{
    DeviceList, bytes, export, handle, offer, read_sized, required, text, write_sized,
};

export! {
    fn tenon_devices(plugin: *const c_char, devices: *mut *mut Device, capacity: u32, count: *mut u32) {
        let list = DeviceList::new(devices, capacity, count)?;
        let plugin = (!plugin.is_null()).then(|| CStr::from_ptr(plugin).to_string_lossy());
        list.fill(session::shared()?.devices(plugin.as_deref()))
    }

    fn tenon_image_devices(
        image: *const c_void,
        length: u64,
        devices: *mut *mut Device,
        capacity: u32,
        count: *mut u32,
    ) {
        let list = DeviceList::new(devices, capacity, count)?;
        list.fill(session::shared()?.devices_for(&[bytes(image, length, "image")?]))
    }

    fn tenon_image_check(device: *mut Device, image: *const c_void, length: u64, rank: *mut u32) {
        let (rank, image) = (required(rank, "rank")?, bytes(image, length, "image")?);
        rank.write(device::check_image(handle(device), image)?);
        Ok(())
    }

    fn tenon_device_describe(device: *mut Device, info: *mut DeviceInfo) {
        write_sized(info, &device::describe(handle(device))?.info, "info")
    }

    fn tenon_device_platform(device: *mut Device, plugin: *mut *const c_char, info: *mut PlatformInfo) {
        let about = device::describe(handle(device))?;
        offer(plugin, about.plugin.as_ptr());
        if info.is_null() { Ok(()) } else { write_sized(info, &about.platform, "info") }
    }

    fn tenon_device_open(device: *mut Device, options: *const DeviceOptions) {
        let options = (!options.is_null()).then(|| read_sized(options, "options")).transpose()?;
        device::open(handle(device), options.as_ref())
    }

    fn tenon_device_pool_stats(device: *mut Device, stats: *mut PoolStats) {
        write_sized(stats, &device::pool_stats(handle(device))?, "stats")
    }

    fn tenon_device_has_extension(device: *mut Device, name: *const c_char, offered: *mut u32) {
        let (offered, name) = (required(offered, "offered")?, text(name, "name")?);
        offered.write(device::has_extension(handle(device), name)?.into());
        Ok(())
    }

    fn tenon_device_limit_get(device: *mut Device, limit: u32, value: *mut u64) {
        required(value, "value")?.write(device::limit(handle(device), limit)?);
        Ok(())
    }

    fn tenon_device_limit_set(device: *mut Device, limit: u32, value: u64) {
        device::set_limit(handle(device), limit, value)
    }

    fn tenon_device_extension(
        device: *mut Device,
        name: *const c_char,
        table: *mut *const c_void,
        plugin_device: *mut *mut c_void,
    ) {
        let table = required(table, "table")?;
        let found = device::extension(handle(device), text(name, "name")?)?;
        table.write(found.0);
        offer(plugin_device, found.1.cast());
        Ok(())
    }

    fn tenon_device_native(
        device: *mut Device,
        api: *mut u32,
        native_device: *mut u64,
        native_context: *mut u64,
    ) {
        let native = device::native(handle(device))?;
        offer(api, native.0);
        offer(native_device, native.1);
        offer(native_context, native.2);
        Ok(())
    }
}
