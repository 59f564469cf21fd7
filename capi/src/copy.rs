//! Copies and fills.

use std::ffi::c_void;

use tenon_abi::{Device, Stream};
use tenon_runtime::engine::memory;

use crate::boundary::{export, handle};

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

    fn tenon_fill(device: *mut Device, stream: *mut Stream, to: u64, value: u8, length: u64) {
        memory::fill(handle(device), handle(stream), to, value, length)
    }
}
