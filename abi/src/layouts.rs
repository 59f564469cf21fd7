//! Written by `cargo xtask generate`. The fingerprint of a released version never changes.

/// The fingerprint of each minor version, from 0 up.
pub(crate) const FINGERPRINTS: &[&str] = &[
    "8814f346bffa9781", // 1.0
    "88d64eb5d5212e8c", // 1.1
    "3da7ba71703f7399", // 1.2
];

/// The bytes of the plugin's table in each minor version, from 0 up.
pub(crate) const TABLE_SIZES: &[u32] = &[280, 304, 304];

/// Each table, with a line for each of its pointers: its name, and those of a slot's parameters.
#[rustfmt::skip]
pub(crate) const SLOTS: &[(&str, &str)] = &[
    ("Plugin", "\
        name
        version
        init services flags instance error
        shutdown instance error
        get_extension instance name
        platform_info instance info error
        device_count instance count error
        device_info instance index info error
        image_check instance index image length rank error
        device_open instance index options device error
        device_close device error
        memory_alloc device kind length flags address error
        memory_free device kind address error
        copy_to_device device stream to from length error
        copy_to_host device stream to from length error
        copy_on_device device stream to from length error
        fill device stream to value length error
        module_load device image length flags module error
        module_unload device module error
        global_find device module name address length error
        kernel_open device module desc kernel error
        kernel_close device kernel error
        launch device stream kernel desc error
        stream_acquire device flags stream error
        stream_release device stream error
        pool_stats device stats error
        stream_query device stream done error
        stream_sync device stream error
        stream_wait_event device stream event error
        event_create device flags event error
        event_destroy device event error
        event_record device stream event error
        event_query device event done error
        event_sync device event error
        event_elapsed device start end nanoseconds error
        memory_info device info error
        kernel_info device kernel shared_size info error"),
    ("NativeHandles", "\
        device_handles device native_device native_context error
        stream_handle device stream native_stream error"),
    ("HostMemory", "\
        host_register device start length flags error
        host_unregister device start error
        device_address device host address error"),
    ("PeerCopy", "\
        copy_peer device stream to_device to from_device from length error"),
    ("HostCallback", "\
        callback_enqueue device stream function data error"),
    ("ManagedMemory", "\
        managed_alloc device length flags address error
        managed_free device address error"),
    ("StridedCopy", "\
        copy_strided device stream desc error"),
    ("PatternFill", "\
        fill_pattern device stream to pattern pattern_length length error"),
    ("DeviceLimits", "\
        limit_get device limit value error
        limit_set device limit value error"),
    ("Services", "\
        context
        log context level message
        get_extension context name"),
    ("ForeignRanges", "\
        range_add context device address length error
        range_remove context device address error"),
];
