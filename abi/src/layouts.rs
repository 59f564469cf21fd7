//! Written by `cargo xtask generate`. The fingerprint of a released version never changes.

/// The fingerprint of each minor version, from 0 up.
pub(crate) const FINGERPRINTS: &[&str] = &[
    "8814f346bffa9781", // 1.0
    "88d64eb5d5212e8c", // 1.1
    "3da7ba71703f7399", // 1.2
];

/// The bytes of the plugin's table in each minor version, from 0 up.
pub(crate) const TABLE_SIZES: &[u32] = &[280, 304, 304];

/// Each table, and the names of its pointers in their order.
#[rustfmt::skip]
pub(crate) const SLOTS: &[(&str, &str)] = &[
    ("Plugin", "name version init shutdown get_extension platform_info device_count device_info
        image_check device_open device_close memory_alloc memory_free copy_to_device
        copy_to_host copy_on_device fill module_load module_unload global_find
        kernel_open kernel_close launch stream_acquire stream_release pool_stats
        stream_query stream_sync stream_wait_event event_create event_destroy
        event_record event_query event_sync event_elapsed memory_info kernel_info"),
    ("NativeHandles", "device_handles stream_handle"),
    ("HostMemory", "host_register host_unregister device_address"),
    ("PeerCopy", "copy_peer"),
    ("HostCallback", "callback_enqueue"),
    ("ManagedMemory", "managed_alloc managed_free"),
    ("StridedCopy", "copy_strided"),
    ("PatternFill", "fill_pattern"),
    ("DeviceLimits", "limit_get limit_set"),
    ("Services", "context log get_extension"),
    ("ForeignRanges", "range_add range_remove"),
];
