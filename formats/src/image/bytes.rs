//! Bounds-checked reads, and the copy of an image that a driver is given.

use std::cell::Cell;
use std::collections::TryReserveError;
use std::ffi::c_void;

use super::{Error, Format, MAX_OVERLAP};

/// An image whose reads fail with [`Error::Truncated`].
pub(super) struct Reader<'a> {
    pub bytes: &'a [u8],
    pub format: Format,
    allowance: Cell<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(format: Format, bytes: &'a [u8]) -> Self {
        Self { bytes, format, allowance: Cell::new(bytes.len().saturating_mul(MAX_OVERLAP)) }
    }

    pub fn range(&self, offset: u64, length: u64) -> Result<&'a [u8], Error> {
        let needed = offset.saturating_add(length);
        if needed > self.bytes.len() as u64 {
            return Err(Error::Truncated { format: self.format, length: self.bytes.len(), needed });
        }
        Ok(&self.bytes[offset as usize..needed as usize])
    }

    /// The little-endian number in the `width` bytes at `offset`.
    pub fn number(&self, offset: u64, width: u64) -> Result<u64, Error> {
        self.range(offset, width).map(little_endian)
    }

    /// Accounts for a part that is about to be scanned or copied. Without this, many headers that
    /// name one large part would take quadratic time.
    pub fn charge(&self, part: &'a [u8]) -> Result<&'a [u8], Error> {
        let left = self.allowance.get().checked_sub(part.len());
        let what = "times its size in overlapping parts";
        self.allowance.set(left.ok_or(self.past_limit(MAX_OVERLAP, what))?);
        Ok(part)
    }

    pub fn damaged(&self, reason: impl ToString) -> Error {
        Error::damaged(self.format, reason)
    }

    pub fn past_limit(&self, limit: usize, what: &'static str) -> Error {
        Error::PastLimit { format: self.format, limit, what }
    }
}

/// The value of at most eight bytes.
pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// An image as the vendors' loaders want it: aligned, ended by a NUL, and theirs to keep reading.
#[derive(Debug)]
pub struct DriverCopy {
    buffer: Vec<u8>,
    start: usize,
}

impl DriverCopy {
    const ALIGNMENT: usize = 16;

    /// Copies an image, or fails if there is no memory for it.
    pub fn new(image: &[u8]) -> Result<Self, TryReserveError> {
        let mut buffer = Vec::<u8>::new();
        buffer.try_reserve_exact(image.len() + Self::ALIGNMENT)?;
        let start = buffer.as_ptr().addr().wrapping_neg() % Self::ALIGNMENT;
        buffer.resize(start, 0);
        buffer.extend_from_slice(image);
        buffer.push(0);
        Ok(Self { buffer, start })
    }

    /// The address of its first byte, which stays the same when the copy is moved.
    pub fn as_ptr(&self) -> *const c_void {
        self.buffer[self.start..].as_ptr().cast()
    }
}
