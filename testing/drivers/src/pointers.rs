//! Pointers that a C caller passes. Nothing else can make one, so each is as its call documents.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

use tenon_sim_engine::code::{self, Result, require};
use tenon_sim_engine::misuse;

/// Where a call puts a result.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(&self, value: T) -> Result {
        if self.0.is_null() {
            misuse!("an output pointer is null");
        }
        // SAFETY: the caller passed room for a `T`.
        unsafe { self.0.write(value) };
        Ok(())
    }

    /// The value of an output that is an input too.
    pub fn get(&self) -> Result<T> {
        require(!self.0.is_null(), code::INVALID_VALUE)?;
        // SAFETY: the caller passed a `T`.
        Ok(unsafe { self.0.read() })
    }

    /// For an output that the caller may leave out.
    pub fn offer(&self, value: T) -> Result {
        if self.0.is_null() { Ok(()) } else { self.set(value) }
    }
}

/// Where a call puts text.
#[repr(transparent)]
pub struct TextOut(*mut u8);

impl TextOut {
    /// # Safety
    ///
    /// `address` is that of a caller's buffer, of the capacity that is later given to `set`.
    pub unsafe fn at(address: usize) -> Self {
        Self(address as _)
    }

    /// Writes as much as fits, and a NUL.
    pub fn set(&self, capacity: i32, text: &str) -> Result {
        require(!self.0.is_null() && capacity > 0, code::INVALID_VALUE)?;
        let length = text.len().min(capacity as usize - 1);
        // SAFETY: the caller passed room for `capacity` bytes.
        unsafe {
            self.0.copy_from_nonoverlapping(text.as_ptr(), length);
            self.0.add(length).write(0);
        }
        Ok(())
    }
}

/// Text that a caller passes.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Result<Cow<'_, str>> {
        require(!self.0.is_null(), code::INVALID_VALUE)?;
        // SAFETY: the caller passed terminated text.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_string_lossy())
    }
}
