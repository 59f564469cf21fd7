//! Allocating memory.

use tenon_abi::{Device, MemoryInfo};
use tenon_runtime::engine::{MEMORY_GLOBAL, memory};

use crate::boundary::{export, handle, offer, required, write_sized};

const _: () = assert!(MEMORY_GLOBAL == tenon_capi_sys::MEMORY_GLOBAL);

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
}
