//! What the `olGet*Info` functions and their `Size` forms share.

use std::ffi::c_char;

use crate::api::*;
use crate::error::{Error, error};

/// A property's value, as the bytes that the caller receives.
pub struct Property(pub Vec<u8>);

macro_rules! from_numbers {
    ($($type:ty),*) => {$(
        impl From<$type> for Property {
            fn from(value: $type) -> Self {
                Self(value.to_ne_bytes().into())
            }
        }
    )*};
}
from_numbers!(u32, u64, usize);

impl From<bool> for Property {
    fn from(value: bool) -> Self {
        Self(vec![value.into()])
    }
}

impl From<Handle> for Property {
    fn from(handle: Handle) -> Self {
        handle.0.into()
    }
}

/// An `ol_dimensions_t`.
impl From<[u32; 3]> for Property {
    fn from(axes: [u32; 3]) -> Self {
        Self(axes.into_iter().flat_map(u32::to_ne_bytes).collect())
    }
}

impl From<String> for Property {
    fn from(text: String) -> Self {
        Self((text + "\0").into_bytes())
    }
}

/// The text in one of the ABI's arrays.
pub fn text(array: &[c_char]) -> String {
    let bytes = array.iter().map(|byte| byte.to_ne_bytes()[0]).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into()
}

pub fn or_unknown(text: String) -> String {
    if text.is_empty() { "Unknown".into() } else { text }
}

pub fn unknown(object: &str, name: u32) -> Error {
    error!(OL_ERRC_INVALID_ENUMERATION, "{object} has no property {name}")
}

/// Defines a function and its `Size` form from `fn(&Session, SUBJECT, u32) -> Result<Property>`.
macro_rules! queries {
    ($value:ident, $size:ident, $property:ident($subject:ty)) => {
        pub unsafe fn $value(
            subject: $subject,
            name: u32,
            size: usize,
            value: *mut std::ffi::c_void,
        ) -> $crate::error::Result<()> {
            let bytes = $property($crate::session::Session::current()?, subject, name)?.0;
            if size < bytes.len() {
                return Err($crate::error::error!(
                    $crate::api::OL_ERRC_INVALID_SIZE,
                    "PropSize is {size}, and the property has {} bytes",
                    bytes.len()
                ));
            }
            let value = $crate::error::required(value, "PropValue")?.cast::<u8>().as_ptr();
            // SAFETY: the caller has given room for `size` bytes.
            unsafe { value.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            Ok(())
        }

        pub unsafe fn $size(
            subject: $subject,
            name: u32,
            size: *mut usize,
        ) -> $crate::error::Result<()> {
            let bytes = $property($crate::session::Session::current()?, subject, name)?.0;
            // SAFETY: the caller's output is writable.
            unsafe { $crate::error::required(size, "PropSizeRet")?.write(bytes.len()) };
            Ok(())
        }
    };
}
pub(super) use queries;
