//! Views of device memory, and the work that is done on them.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::slice;

use crate::buffer::size_in_bytes;
use crate::engine::{Handle, memory};
use crate::error::error;
use crate::{Buffer, Device, Plain, Result};

/// A view of part of a buffer or of a global. Its own methods block until their work has finished.
#[derive(Clone, Copy, Debug)]
pub struct Slice<'a, T> {
    pub(crate) device: Handle,
    address: u64,
    len: usize,
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T: Plain> From<&'a Buffer<T>> for Slice<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        buffer.as_slice()
    }
}

impl<'a, T: Plain> Slice<'a, T> {
    /// A view of memory that a plugin's extension allocated and told the runtime of.
    ///
    /// # Safety
    ///
    /// The memory stays allocated for `'a`, and meanwhile the host holds no reference into it.
    pub unsafe fn from_raw_parts(device: &'a Device, address: u64, len: usize) -> Result<Self> {
        let (size, range) = (size_in_bytes::<T>(len)?, memory::find(device.handle, address)?);
        if size > range.left(address) {
            return Err(error!(
                INVALID_ARGUMENT,
                "{len} elements at {address:#x} overrun their range"
            ));
        }
        Ok(Self::new(device.handle, address, len))
    }

    pub(crate) fn new(device: Handle, address: u64, len: usize) -> Self {
        Self { device, address, len, borrow: PhantomData }
    }

    /// A view of a global, which the caller ties to the lifetime of its module.
    pub(crate) fn of_global(device: &Device, (address, size): (u64, u64)) -> Result<Self> {
        match (size as usize, size_of::<T>()) {
            (size, each) if size.checked_rem(each) == Some(0) => {
                Ok(Self::new(device.handle, address, size / each))
            }
            (size, each) => Err(error!(
                INVALID_ARGUMENT,
                "a global of {size} bytes is not made of {each}-byte elements"
            )),
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Its address on the device.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// A view of some of its elements. A range that does not fit gives `INVALID_ARGUMENT`.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len as u128,
        };
        if start > end || end > self.len as u128 {
            return Err(error!(
                INVALID_ARGUMENT,
                "{start}..{end} is no range of {} elements", self.len
            ));
        }
        let offset = start as u64 * size_of::<T>() as u64;
        Ok(Self::new(self.device, self.address + offset, (end - start) as usize))
    }

    /// Copies as many elements from the host.
    pub fn write(self, from: &[T]) -> Result<()> {
        // SAFETY: the work is blocking.
        unsafe { self.upload(Handle::NULL, from) }
    }

    /// Copies to as many elements on the host.
    pub fn read(self, to: &mut [T]) -> Result<()> {
        // SAFETY: the work is blocking.
        unsafe { self.download(Handle::NULL, to) }
    }

    /// Copies to a new vector.
    pub fn to_vec(self) -> Result<Vec<T>> {
        let mut elements = Vec::new();
        (elements.try_reserve_exact(self.len))
            .map_err(|_| error!(OUT_OF_MEMORY, "the host has no room for {} elements", self.len))?;
        // SAFETY: any bytes are a valid `Plain`.
        elements.resize(self.len, unsafe { std::mem::zeroed() });
        self.read(&mut elements).map(|()| elements)
    }

    /// Copies as many elements of the same device, which must not overlap these.
    pub fn copy_from<'b>(self, from: impl Into<Slice<'b, T>>) -> Result<()> {
        // SAFETY: the work is blocking.
        unsafe { self.copy(Handle::NULL, from.into()) }
    }

    /// Copies as many elements of any device, of this plugin or another.
    pub fn copy_from_peer<'b>(self, from: impl Into<Slice<'b, T>>) -> Result<()> {
        // SAFETY: the work is blocking.
        unsafe { self.copy_peer(Handle::NULL, from.into()) }
    }

    /// Fills it with copies of a pattern, of which it must hold a whole number.
    pub fn fill_pattern(self, pattern: &[T]) -> Result<()> {
        // SAFETY: the work is blocking.
        unsafe { self.repeat(Handle::NULL, pattern) }
    }

    /// Sets each byte to `value`.
    pub fn fill_bytes(self, value: u8) -> Result<()> {
        // SAFETY: the work is blocking.
        unsafe { self.fill(Handle::NULL, value) }
    }

    pub(crate) fn check_same_device(self, other: Slice<'_, T>) -> Result<()> {
        if other.device != self.device {
            return Err(error!(INVALID_HANDLE, "the two buffers are of different devices"));
        }
        Ok(())
    }

    /// The bytes to copy, if the other side has as many elements.
    fn matching(&self, len: usize) -> Result<u64> {
        if len != self.len {
            return Err(error!(INVALID_ARGUMENT, "a copy between {len} and {} elements", self.len));
        }
        Ok((len * size_of::<T>()) as u64)
    }

    /// # Safety
    ///
    /// The arguments stay borrowed until the work has finished.
    pub(crate) unsafe fn upload(self, stream: Handle, from: &[T]) -> Result<()> {
        let size = self.matching(from.len())?;
        // SAFETY: the caller keeps both sides.
        unsafe {
            memory::copy_to_device(self.device, stream, self.address, from.as_ptr().cast(), size)
        }
    }

    /// # Safety
    ///
    /// As for `upload`.
    pub(crate) unsafe fn download(self, stream: Handle, to: &mut [T]) -> Result<()> {
        let size = self.matching(to.len())?;
        // SAFETY: the caller keeps both sides, and any bytes are a valid `Plain`.
        unsafe {
            memory::copy_to_host(self.device, stream, to.as_mut_ptr().cast(), self.address, size)
        }
    }

    /// # Safety
    ///
    /// As for `upload`.
    pub(crate) unsafe fn copy(self, stream: Handle, from: Slice<'_, T>) -> Result<()> {
        self.check_same_device(from)?;
        let size = self.matching(from.len)?;
        // SAFETY: the caller keeps both sides.
        unsafe { memory::copy_on_device(self.device, stream, self.address, from.address, size) }
    }

    /// # Safety
    ///
    /// As for `upload`.
    pub(crate) unsafe fn copy_peer(self, stream: Handle, from: Slice<'_, T>) -> Result<()> {
        let size = self.matching(from.len)?;
        let (to, from) = ((self.device, self.address), (from.device, from.address));
        // SAFETY: the caller keeps both sides.
        unsafe { memory::copy_peer(stream, to, from, size) }
    }

    /// # Safety
    ///
    /// `self` stays borrowed until the work has finished.
    pub(crate) unsafe fn repeat(self, stream: Handle, pattern: &[T]) -> Result<()> {
        let size = self.matching(self.len)?;
        // SAFETY: a `Plain` has no padding, and the caller keeps the memory.
        unsafe {
            let pattern = slice::from_raw_parts(pattern.as_ptr().cast(), size_of_val(pattern));
            memory::fill_pattern(self.device, stream, self.address, pattern, size)
        }
    }

    /// # Safety
    ///
    /// As for `upload`.
    pub(crate) unsafe fn fill(self, stream: Handle, value: u8) -> Result<()> {
        let size = self.matching(self.len)?;
        // SAFETY: the caller keeps the memory.
        unsafe { memory::fill(self.device, stream, self.address, value, size) }
    }
}
