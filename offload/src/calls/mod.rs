//! The exported functions.
//!
//! A function in these files is `unsafe` when it follows the caller's pointers. What it requires is
//! always the same: that the caller keeps the rules of `OffloadAPI.h`.

mod copy;
mod device;
mod event;
mod launch;
mod lifecycle;
mod memory;
mod place;
mod platform;
mod program;
mod property;
mod queue;

use std::ffi::{c_char, c_void};
use std::ptr;

use crate::api::*;

macro_rules! export {
    ($($name:ident, $located:ident => $module:ident::$work:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> ol_result_t {
            export!(@call $name, $module::$work($($parameter),*), ptr::null())
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $located($($parameter: $type,)* location: *mut ol_code_location_t) -> ol_result_t {
            export!(@call $name, $module::$work($($parameter),*), location)
        }
    )*};
    (@call $name:ident, $work:expr, $location:expr) => {
        // SAFETY: the caller keeps the header's rules.
        unsafe {
            match $work {
                Ok(()) => ptr::null(),
                Err(error) => error.publish(stringify!($name), $location),
            }
        }
    };
}

functions!(export);
