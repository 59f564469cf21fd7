//! What every exported function does: check the caller's pointers, and report its result.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::slice;

use tenon_abi::{self as abi, Growable};
use tenon_runtime::engine::{Handle, heap};
use tenon_runtime::{Error, Result};

/// Defines exported functions, adding to each its `error` parameter and its status.
///
/// A body is a `Result<()>`, and runs as `unsafe`, trusting the caller to keep `tenon/runtime.h`.
/// The build fails unless the signature is the one that `tenon-capi-sys` declares.
macro_rules! export {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub(crate) unsafe extern "C" fn $name($($parameter: $type,)* error: *mut tenon_abi::Error) -> tenon_abi::Status {
            #[inline(always)]
            #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
            unsafe fn body($($parameter: $type),*) -> tenon_runtime::Result<()> {
                // SAFETY: the caller keeps the header's rules.
                unsafe { $body }
            }
            // SAFETY: the caller keeps the header's rules.
            unsafe {
                match body($($parameter),*) {
                    Ok(()) => tenon_abi::status::OK,
                    Err(failure) => failure.write_to(error),
                }
            }
        }
        $crate::boundary::as_declared!($name);
    )*};
}
pub(crate) use export;

/// An array's elements have one type, so this compiles only if the two signatures are the same.
macro_rules! as_declared {
    ($name:ident) => {
        const _: () = {
            let _ = [$name, tenon_capi_sys::$name];
        };
    };
}
pub(crate) use as_declared;

/// Makes an `Error` from a status's name and a format.
macro_rules! error {
    ($status:ident, $($format:tt)*) => {
        tenon_runtime::Error::new(tenon_abi::status::$status, 0, format_args!($($format)*))
    };
}
pub(crate) use error;

#[inline(always)]
pub fn handle<T>(pointer: *mut T) -> Handle {
    Handle(pointer.addr() as u64)
}

#[inline(always)]
pub fn pointer<T>(handle: Handle) -> *mut T {
    std::ptr::without_provenance_mut(handle.0 as usize)
}

#[inline(always)]
pub fn required<T>(pointer: *const T, what: &str) -> Result<NonNull<T>> {
    NonNull::new(pointer.cast_mut()).ok_or_else(|| error!(INVALID_ARGUMENT, "`{what}` is null"))
}

/// Writes an output that the caller may have left null.
///
/// # Safety
///
/// `to` is null or writable.
pub unsafe fn offer<T>(to: *mut T, value: T) {
    if !to.is_null() {
        // SAFETY: the caller vouches for it.
        unsafe { to.write(value) };
    }
}

/// # Safety
///
/// `text` is null or terminated, and lasts for `'a`.
pub unsafe fn text<'a>(text: *const c_char, what: &str) -> Result<&'a CStr> {
    // SAFETY: the caller vouches for it.
    Ok(unsafe { CStr::from_ptr(required(text, what)?.as_ptr()) })
}

/// # Safety
///
/// `start` is null, or readable for `length` bytes during `'a`.
pub unsafe fn bytes<'a>(start: *const c_void, length: u64, what: &str) -> Result<&'a [u8]> {
    if length == 0 {
        return Ok(&[]);
    }
    if length > isize::MAX as u64 {
        return Err(error!(INVALID_ARGUMENT, "no {what} has {length} bytes"));
    }
    // SAFETY: the caller vouches for it.
    Ok(unsafe { slice::from_raw_parts(required(start, what)?.as_ptr().cast(), length as usize) })
}

/// Reads the elements of an array whose stride tells how far they have grown.
///
/// # Safety
///
/// `first` is null, or readable for `count` strides.
pub unsafe fn array<T>(first: *const T, count: u32, stride: u32, what: &str) -> Result<Vec<T>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let (first, stride) = (required(first, what)?, stride as usize);
    if stride < size_of::<T>() || stride % align_of::<T>() != 0 {
        let least = size_of::<T>();
        return Err(error!(INVALID_ARGUMENT, "the stride of `{what}` is {stride}, not {least}"));
    }
    // Room for the array, and for what is made of each element.
    heap::require(count as usize * 4 * size_of::<T>())?;
    // SAFETY: the caller vouches for each element.
    Ok((0..count as usize).map(|index| unsafe { first.byte_add(index * stride).read() }).collect())
}

/// # Safety
///
/// `from` is null, or readable for the size that it states.
#[inline(always)]
pub unsafe fn read_sized<T: Growable>(from: *const T, what: &str) -> Result<T> {
    // SAFETY: the caller vouches for it.
    unsafe { T::read_from(required(from, what)?.as_ptr()) }.ok_or_else(|| too_short(what))
}

/// As [`read_sized`], but a struct of exactly our size is used in place, which makes a launch faster.
///
/// # Safety
///
/// As for [`read_sized`], and the struct is unchanged for as long as `copy` is borrowed.
#[inline(always)]
pub unsafe fn borrow_sized<'a, T: Growable>(
    from: *const T,
    copy: &'a mut MaybeUninit<T>,
    what: &str,
) -> Result<&'a T> {
    // SAFETY: the caller vouches for it, and it begins with its size.
    unsafe {
        if !from.is_null() && from.cast::<u32>().read() as usize == size_of::<T>() {
            return Ok(&*from);
        }
        Ok(copy.write(read_sized(from, what)?))
    }
}

/// # Safety
///
/// `to` is null, or writable for the size that it states.
pub unsafe fn write_sized<T: Growable>(to: *mut T, value: &T, what: &str) -> Result<()> {
    // SAFETY: the caller vouches for it.
    let written = unsafe { value.write_to(required(to, what)?.as_ptr()) };
    written.then_some(()).ok_or_else(|| too_short(what))
}

/// Gives the size that one of the C API's own structs states, which must be at least `least`.
///
/// # Safety
///
/// `pointer` is null, or begins with a readable size.
pub unsafe fn stated_size<T>(pointer: *const T, least: usize, what: &str) -> Result<usize> {
    let pointer = required(pointer, what)?;
    // SAFETY: the caller vouches for it.
    let stated = unsafe { pointer.cast::<u32>().read() } as usize;
    (stated >= least).then_some(stated).ok_or_else(|| too_short(what))
}

#[cold]
fn too_short(what: &str) -> Error {
    error!(INVALID_ARGUMENT, "`{what}->size` is less than in any version: set it with sizeof")
}

/// Where a list of devices goes.
pub struct DeviceList {
    devices: *mut *mut abi::Device,
    capacity: u32,
    count: NonNull<u32>,
}

impl DeviceList {
    /// # Safety
    ///
    /// The pointers are null, or writable for as long as the result lives.
    pub unsafe fn new(
        devices: *mut *mut abi::Device,
        capacity: u32,
        count: *mut u32,
    ) -> Result<Self> {
        if capacity != 0 {
            required(devices, "devices")?;
        }
        let count = required(count, "count")?;
        // SAFETY: the caller vouches for it.
        unsafe { count.write(0) };
        Ok(Self { devices, capacity, count })
    }

    pub fn fill(self, found: Result<Vec<Handle>>) -> Result<()> {
        let found = found?;
        for (index, &device) in found.iter().take(self.capacity as usize).enumerate() {
            // SAFETY: the index is below the capacity.
            unsafe { self.devices.add(index).write(pointer(device)) };
        }
        // SAFETY: `new` was given it as writable.
        unsafe { self.count.write(found.len() as u32) };
        Ok(())
    }
}
