//! What LLVM 22's `OffloadAPI.h` declares, under the same names. A test includes this module, and
//! has a C compiler hold it to that header.

#![allow(non_camel_case_types, non_snake_case)]

mod constants;
mod functions;

use std::ffi::{c_char, c_void};

pub use constants::*;
pub(crate) use functions::functions;

/// Any of the handles, which C passes as pointers.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(pub usize);

pub type ol_platform_handle_t = Handle;
pub type ol_device_handle_t = Handle;
pub type ol_queue_handle_t = Handle;
pub type ol_event_handle_t = Handle;
pub type ol_program_handle_t = Handle;
pub type ol_symbol_handle_t = Handle;

pub type ol_memory_register_flags_t = u32;
/// Null for success.
pub type ol_result_t = *const ol_error_struct_t;
pub type ol_device_iterate_cb_t = Option<unsafe extern "C" fn(Handle, *mut c_void) -> bool>;
pub type ol_host_function_cb_t = Option<unsafe extern "C" fn(*mut c_void)>;

#[repr(C)]
pub struct ol_code_location_t {
    pub FunctionName: *const c_char,
    pub SourceFile: *const c_char,
    pub LineNumber: u32,
    pub ColumnNumber: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ol_dimensions_t {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

#[repr(C)]
pub struct ol_error_struct_t {
    pub Code: ol_errc_t,
    pub Details: *const c_char,
}

#[repr(C)]
pub struct ol_kernel_launch_size_args_t {
    pub Dimensions: usize,
    pub NumGroups: ol_dimensions_t,
    pub GroupSize: ol_dimensions_t,
    pub DynSharedMemory: usize,
}
