//! Allocating memory.

use tenon_abi::{Device, Error, MemoryInfo, Status};

unsafe extern "C" {
    /// Allocates `MEMORY_DEVICE` or `MEMORY_PINNED`, not cleared. The address allows arithmetic.
    /// A length of 0 gives the address 0. No flag is defined.
    pub fn tenon_memory_alloc(
        device: *mut Device,
        kind: u32,
        length: u64,
        flags: u32,
        address: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Frees an allocation of either kind that no unfinished work uses. Freeing 0 succeeds.
    ///
    /// An address that is not the start of a live allocation gives `INVALID_HANDLE`.
    pub fn tenon_memory_free(device: *mut Device, address: u64, error: *mut Error) -> Status;

    /// Gives the `MEMORY_*` kind, the start and the length of the allocation, or the global found
    /// earlier, that holds an address. Any of the three may be null. `NOT_FOUND` if there is none.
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
}
