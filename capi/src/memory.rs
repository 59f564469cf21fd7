//! Allocating and registering memory.

use std::ffi::c_void;

use tenon_abi::{Device, MemoryInfo};
use tenon_capi_sys as sys;
use tenon_runtime::engine::{self, memory};

use crate::boundary::{export, handle, offer, required, write_sized};

const _: () = {
    assert!(engine::MEMORY_GLOBAL == sys::MEMORY_GLOBAL);
    assert!(engine::MEMORY_MANAGED == sys::MEMORY_MANAGED);
    assert!(engine::MEMORY_REGISTERED == sys::MEMORY_REGISTERED);
    assert!(engine::MEMORY_FOREIGN == sys::MEMORY_FOREIGN);
};

export! {
    fn tenon_memory_alloc(device: *mut Device, kind: u32, length: u64, flags: u32, address: *mut u64) {
        required(address, "address")?.write(memory::alloc(handle(device), kind, length, flags)?);
        Ok(())
    }

    fn tenon_memory_free(device: *mut Device, address: u64) {
        memory::free(handle(device), address)
    }

    fn tenon_device_memory_info(device: *mut Device, info: *mut MemoryInfo) {
        write_sized(info, &memory::info(handle(device))?, "info")
    }

    fn tenon_memory_find(
        device: *mut Device,
        address: u64,
        kind: *mut u32,
        start: *mut u64,
        length: *mut u64,
    ) {
        let range = memory::find(handle(device), address)?;
        offer(kind, range.kind);
        offer(start, range.start);
        offer(length, range.length);
        Ok(())
    }

    fn tenon_host_register(device: *mut Device, start: *mut c_void, length: u64, flags: u32) {
        memory::register_host(handle(device), required(start, "start")?.as_ptr(), length, flags)
    }

    fn tenon_host_unregister(device: *mut Device, start: *mut c_void) {
        memory::unregister_host(handle(device), start)
    }

    fn tenon_host_device_address(device: *mut Device, host: *const c_void, address: *mut u64) {
        required(address, "address")?.write(memory::device_address(handle(device), host)?);
        Ok(())
    }

    fn tenon_foreign_range_add(device: *mut Device, address: u64, length: u64) {
        memory::add_foreign(handle(device), address, length)
    }

    fn tenon_foreign_range_remove(device: *mut Device, address: u64) {
        memory::remove_foreign(handle(device), address)
    }
}
