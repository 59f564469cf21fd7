//! Allocating and registering memory.

use core::ffi::c_void;

use tenon_abi::{Device, Error, MemoryInfo, Status};

unsafe extern "C" {
    /// Allocates `MEMORY_DEVICE`, `MEMORY_PINNED` or, since 1.2, `MEMORY_MANAGED`, not cleared. The
    /// address allows arithmetic. A length of 0 gives the address 0. No flag is defined.
    ///
    /// Managed memory gives `UNSUPPORTED` on a plugin without `MANAGED_MEMORY`.
    pub fn tenon_memory_alloc(
        device: *mut Device,
        kind: u32,
        length: u64,
        flags: u32,
        address: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Frees an allocation of any kind that no unfinished work uses. Freeing 0 succeeds.
    ///
    /// An address that is not the start of a live allocation gives `INVALID_HANDLE`.
    pub fn tenon_memory_free(device: *mut Device, address: u64, error: *mut Error) -> Status;

    /// Gives the `MEMORY_*` kind, the start and the length of the range that holds an address: an
    /// allocation, a global found earlier, or a registered or foreign range. Any of the three may
    /// be null. `NOT_FOUND` if there is none.
    pub fn tenon_memory_find(
        device: *mut Device,
        address: u64,
        kind: *mut u32,
        start: *mut u64,
        length: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Gives a device's free and total memory now. Set `info->size` first. Since 1.1: a plugin for
    /// 1.0 gives `UNSUPPORTED`.
    pub fn tenon_device_memory_info(
        device: *mut Device,
        info: *mut MemoryInfo,
        error: *mut Error,
    ) -> Status;

    /// Pins readable and writable host memory, so that the device copies it quickly. No flag is
    /// defined. Without `HOST_MEMORY` the range is only recorded, and copies of it work as before.
    ///
    /// A length of 0, or an overlap with this device's pinned, managed or registered memory, gives
    /// `INVALID_ARGUMENT`. Several devices may register one range. Their ranges must be the same or
    /// disjoint: a GPU driver pins memory once for the whole process, so any other overlap with
    /// memory that it has pinned, for another device or for the application, may be refused too.
    pub fn tenon_host_register(
        device: *mut Device,
        start: *mut c_void,
        length: u64,
        flags: u32,
        error: *mut Error,
    ) -> Status;

    /// Ends a registration that no unfinished work uses. Do so before freeing the memory.
    ///
    /// A pointer that is not the start of a registration gives `INVALID_HANDLE`.
    pub fn tenon_host_unregister(
        device: *mut Device,
        start: *mut c_void,
        error: *mut Error,
    ) -> Status;

    /// Gives the address by which the device's kernels reach a byte of its pinned, registered or
    /// managed memory. It need not equal `host`. Copies and fills take it only if the plugin
    /// offers `HOST_MEMORY`.
    ///
    /// Without `HOST_MEMORY` it is `host` itself if kernels can use that, and otherwise the call
    /// gives `UNSUPPORTED`.
    pub fn tenon_host_device_address(
        device: *mut Device,
        host: *const c_void,
        address: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Tells the runtime of device memory that it did not allocate, such as `cudaMalloc`'s. Copies,
    /// fills and launches then take the range as they take an allocation. The caller still owns it.
    ///
    /// A device without `CAP_FOREIGN_RANGES` gives `UNSUPPORTED`. An address or a length of 0, or
    /// an overlap with a range that the device has, gives `INVALID_ARGUMENT`.
    pub fn tenon_foreign_range_add(
        device: *mut Device,
        address: u64,
        length: u64,
        error: *mut Error,
    ) -> Status;

    /// Withdraws a foreign range that no unfinished work uses. Do so before freeing the memory.
    ///
    /// An address that is not the start of a foreign range gives `INVALID_HANDLE`.
    pub fn tenon_foreign_range_remove(
        device: *mut Device,
        address: u64,
        error: *mut Error,
    ) -> Status;
}
