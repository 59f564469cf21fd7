//! Finding and opening devices.

use core::ffi::{c_char, c_void};

use tenon_abi::{Device, DeviceInfo, DeviceOptions, Error, PlatformInfo, PoolStats, Status};

unsafe extern "C" {
    /// Gives the devices of the plugin called `plugin`, loading no other; or, if that is null, of
    /// every plugin that works. `*count` receives how many there are, and `devices` the first
    /// `capacity` of them. A device has one handle until the last shutdown, and needs no release.
    ///
    /// It never succeeds with no device: the error says what is wrong with each plugin.
    pub fn tenon_devices(
        plugin: *const c_char,
        devices: *mut *mut Device,
        capacity: u32,
        count: *mut u32,
        error: *mut Error,
    ) -> Status;

    /// As `tenon_devices`, for the devices that can load an image. Only the plugins whose
    /// manifests list the image's format are loaded.
    pub fn tenon_image_devices(
        image: *const c_void,
        length: u64,
        devices: *mut *mut Device,
        capacity: u32,
        count: *mut u32,
        error: *mut Error,
    ) -> Status;

    /// Says whether a device could load an image, without opening the device. Of several images
    /// that it accepts, the one with the highest `*rank` suits it best.
    pub fn tenon_image_check(
        device: *mut Device,
        image: *const c_void,
        length: u64,
        rank: *mut u32,
        error: *mut Error,
    ) -> Status;

    /// Describes a device, without opening it. Set `info->size` first.
    pub fn tenon_device_describe(
        device: *mut Device,
        info: *mut DeviceInfo,
        error: *mut Error,
    ) -> Status;

    /// Gives the name of a device's plugin, which lasts until the last shutdown, and describes its
    /// driver. Either pointer may be null. Set `info->size` first.
    pub fn tenon_device_platform(
        device: *mut Device,
        plugin: *mut *const c_char,
        info: *mut PlatformInfo,
        error: *mut Error,
    ) -> Status;

    /// Opens a device now, with these options. Without this call a device is opened at its first
    /// use, with a limit of 32 streams. It stays open until the last shutdown.
    ///
    /// Null options accept the device however it is opened. Otherwise, one that is open with other
    /// options gives `INVALID_ARGUMENT`.
    pub fn tenon_device_open(
        device: *mut Device,
        options: *const DeviceOptions,
        error: *mut Error,
    ) -> Status;

    /// Gives the counters of a device's stream pool. Set `stats->size` first.
    pub fn tenon_device_pool_stats(
        device: *mut Device,
        stats: *mut PoolStats,
        error: *mut Error,
    ) -> Status;

    /// Sets `*offered` to 1 if the device's plugin offers the extension `name/revision`, and to 0
    /// if not, without opening the device. For a standard extension, such as `PEER_COPY`, this
    /// tells whether the plugin does the work or the runtime's fallback does.
    pub fn tenon_device_has_extension(
        device: *mut Device,
        name: *const c_char,
        offered: *mut u32,
        error: *mut Error,
    ) -> Status;

    /// Gives one of a device's `LIMIT_*` settings. A plugin without `DEVICE_LIMITS`, or a driver
    /// without that limit, gives `UNSUPPORTED`.
    pub fn tenon_device_limit_get(
        device: *mut Device,
        limit: u32,
        value: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Sets a limit, which `tenon_device_limit_get` then gives as at least `value`. It may wait for
    /// the device's work. If the driver refuses, the old value stands.
    pub fn tenon_device_limit_set(
        device: *mut Device,
        limit: u32,
        value: u64,
        error: *mut Error,
    ) -> Status;

    /// Gives the table of the plugin's extension `name/revision`, and the plugin's own handle of
    /// the device, which is what the table's calls take. Both last until the last shutdown.
    ///
    /// A plugin without the extension gives `UNSUPPORTED`.
    pub fn tenon_device_extension(
        device: *mut Device,
        name: *const c_char,
        table: *mut *const c_void,
        plugin_device: *mut *mut c_void,
        error: *mut Error,
    ) -> Status;

    /// Gives the vendor's API (one of `NATIVE_*`), device and context, through the extension
    /// `native-handles/1`. Device addresses are then the vendor's pointers.
    pub fn tenon_device_native(
        device: *mut Device,
        api: *mut u32,
        native_device: *mut u64,
        native_context: *mut u64,
        error: *mut Error,
    ) -> Status;
}
