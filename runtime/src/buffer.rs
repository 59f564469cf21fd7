//! Device memory, views of it, and pinned host memory.

use std::marker::PhantomData;
use std::ops::{Bound, Deref, DerefMut, RangeBounds};
use std::ptr::NonNull;
use std::{fmt, slice};

use tenon_abi::{MEMORY_DEVICE, MEMORY_PINNED};

use crate::engine::{Handle, memory};
use crate::error::error;
use crate::{Device, Plain, Result};

#[derive(Debug)]
struct Allocation {
    device: Device,
    address: u64,
}

impl Allocation {
    fn new<T>(device: &Device, kind: u32, len: usize) -> Result<Self> {
        let size = len.checked_mul(size_of::<T>()).filter(|&size| size <= isize::MAX as usize);
        let size = size.ok_or_else(|| error!(OUT_OF_MEMORY, "{len} elements are too many"))?;
        let address = memory::alloc(device.handle, kind, size as u64, 0)?;
        let allocation = Self { device: device.clone(), address };
        match align_of::<T>() {
            wanted
                if address % wanted as u64 == 0 && wanted <= device.info().alignment as usize =>
            {
                Ok(allocation)
            }
            wanted => {
                Err(error!(UNSUPPORTED, "the device does not align memory to {wanted} bytes"))
            }
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: work borrows what it uses until it has finished.
        drop(unsafe { memory::free(self.device.handle, self.address) });
    }
}

/// Memory on a device, freed on drop.
///
/// Like a file, it is written through a shared reference: the host never holds a reference into it.
/// Unordered work on the same elements leaves them with unspecified values.
#[derive(Debug)]
pub struct Buffer<T> {
    allocation: Allocation,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Plain> Buffer<T> {
    pub(crate) fn new(device: &Device, len: usize) -> Result<Self> {
        Ok(Self {
            allocation: Allocation::new::<T>(device, MEMORY_DEVICE, len)?,
            len,
            element: PhantomData,
        })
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
        self.allocation.address
    }

    /// A view of all of it.
    pub fn as_slice(&self) -> Slice<'_, T> {
        Slice::new(self.allocation.device.handle, self.address(), self.len)
    }

    /// As [`Slice::slice`].
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.as_slice().slice(range)
    }

    /// As [`Slice::write`].
    pub fn write(&self, from: &[T]) -> Result<()> {
        self.as_slice().write(from)
    }

    /// As [`Slice::read`].
    pub fn read(&self, to: &mut [T]) -> Result<()> {
        self.as_slice().read(to)
    }

    /// As [`Slice::to_vec`].
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.as_slice().to_vec()
    }
}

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

impl<T: Plain> Slice<'_, T> {
    fn new(device: Handle, address: u64, len: usize) -> Self {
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

    /// Sets each byte to `value`.
    pub fn fill_bytes(self, value: u8) -> Result<()> {
        // SAFETY: the work is blocking.
        unsafe { self.fill(Handle::NULL, value) }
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
        if from.device != self.device {
            return Err(error!(INVALID_HANDLE, "the two buffers are of different devices"));
        }
        let size = self.matching(from.len)?;
        // SAFETY: the caller keeps both sides.
        unsafe { memory::copy_on_device(self.device, stream, self.address, from.address, size) }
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

/// Host memory that a device copies to and from quickly, freed on drop. It derefs to a slice.
pub struct PinnedBuffer<T> {
    allocation: Allocation,
    len: usize,
    element: PhantomData<T>,
    _loan: memory::Loan,
}

impl<T: Plain> PinnedBuffer<T> {
    pub(crate) fn new(device: &Device, len: usize) -> Result<Self> {
        let _loan = memory::Loan::new(device.handle)?;
        let allocation = Allocation::new::<T>(device, MEMORY_PINNED, len)?;
        let buffer = Self { allocation, len, element: PhantomData, _loan };
        // SAFETY: the allocation is host memory for `len` elements.
        unsafe { buffer.start().write_bytes(0, len) };
        Ok(buffer)
    }

    fn start(&self) -> NonNull<T> {
        NonNull::new(self.allocation.address as *mut T).unwrap_or(NonNull::dangling())
    }
}

impl<T: Plain> Deref for PinnedBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the memory is aligned, initialised and ours, and the loan keeps exit off it.
        unsafe { slice::from_raw_parts(self.start().as_ptr(), self.len) }
    }
}

impl<T: Plain> DerefMut for PinnedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { slice::from_raw_parts_mut(self.start().as_ptr(), self.len) }
    }
}

impl<T> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PinnedBuffer").field(&self.allocation).field(&self.len).finish()
    }
}
