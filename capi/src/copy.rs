//! Copies and fills.

use std::ffi::c_void;

use tenon_abi::extension::StridedDesc;
use tenon_abi::{Device, Stream};
use tenon_runtime::engine::memory;

use crate::boundary::{bytes, export, handle, read_sized};

export! {
    fn tenon_copy_to_device(
        device: *mut Device,
        stream: *mut Stream,
        to: u64,
        from: *const c_void,
        length: u64,
    ) {
        memory::copy_to_device(handle(device), handle(stream), to, from, length)
    }

    fn tenon_copy_to_host(
        device: *mut Device,
        stream: *mut Stream,
        to: *mut c_void,
        from: u64,
        length: u64,
    ) {
        memory::copy_to_host(handle(device), handle(stream), to, from, length)
    }

    fn tenon_copy_on_device(device: *mut Device, stream: *mut Stream, to: u64, from: u64, length: u64) {
        memory::copy_on_device(handle(device), handle(stream), to, from, length)
    }

    fn tenon_copy_peer(
        stream: *mut Stream,
        to_device: *mut Device,
        to: u64,
        from_device: *mut Device,
        from: u64,
        length: u64,
    ) {
        memory::copy_peer(handle(stream), (handle(to_device), to), (handle(from_device), from), length)
    }

    fn tenon_copy_strided(device: *mut Device, stream: *mut Stream, desc: *const StridedDesc) {
        memory::copy_strided(handle(device), handle(stream), &read_sized(desc, "desc")?)
    }

    fn tenon_fill(device: *mut Device, stream: *mut Stream, to: u64, value: u8, length: u64) {
        memory::fill(handle(device), handle(stream), to, value, length)
    }

    fn tenon_fill_pattern(
        device: *mut Device,
        stream: *mut Stream,
        to: u64,
        pattern: *const c_void,
        pattern_length: u64,
        length: u64,
    ) {
        let pattern = bytes(pattern, pattern_length, "pattern")?;
        memory::fill_pattern(handle(device), handle(stream), to, pattern, length)
    }
}
