//! Device memory.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use tenon_abi::MEMORY_DEVICE;

use crate::engine::{MEMORY_FOREIGN, memory};
use crate::error::error;
use crate::{Device, Plain, Result, Slice};

pub(crate) fn size_in_bytes<T>(len: usize) -> Result<u64> {
    let size = len.checked_mul(size_of::<T>()).filter(|&size| size <= isize::MAX as usize);
    size.map(|size| size as u64).ok_or_else(|| error!(OUT_OF_MEMORY, "{len} elements are too many"))
}

#[derive(Debug)]
pub(crate) struct Allocation {
    pub device: Device,
    pub address: u64,
    kind: u32,
}

impl Allocation {
    pub fn new<T>(device: &Device, kind: u32, len: usize) -> Result<Self> {
        let address = memory::alloc(device.handle, kind, size_in_bytes::<T>(len)?, 0)?;
        let (allocation, wanted) =
            (Self { device: device.clone(), address, kind }, align_of::<T>());
        if address % wanted as u64 != 0 || wanted > device.info().alignment as usize {
            return Err(error!(UNSUPPORTED, "the device does not align memory to {wanted} bytes"));
        }
        Ok(allocation)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let end = if self.kind == MEMORY_FOREIGN { memory::remove_foreign } else { memory::free };
        // SAFETY: work borrows what it uses until it has finished.
        drop(unsafe { end(self.device.handle, self.address) });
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

    /// # Safety
    ///
    /// As for [`Device::foreign_buffer`].
    pub(crate) unsafe fn foreign(device: &Device, address: u64, len: usize) -> Result<Self> {
        // SAFETY: the caller vouches for the range.
        unsafe { memory::add_foreign(device.handle, address, size_in_bytes::<T>(len)?) }?;
        let allocation = Allocation { device: device.clone(), address, kind: MEMORY_FOREIGN };
        Ok(Self { allocation, len, element: PhantomData })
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
