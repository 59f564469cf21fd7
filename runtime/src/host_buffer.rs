//! Memory that the host can touch: pinned, managed and registered.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::{fmt, slice};

use tenon_abi::MEMORY_PINNED;

use crate::buffer::Allocation;
use crate::engine::{Handle, MEMORY_MANAGED, memory};
use crate::{Device, Plain, Result, Slice};

/// An allocation whose address is a host pointer.
struct HostAllocation<T> {
    allocation: Allocation,
    len: usize,
    element: PhantomData<T>,
    _exit_guard: memory::ExitGuard,
}

impl<T: Plain> HostAllocation<T> {
    fn zeroed(device: &Device, kind: u32, len: usize) -> Result<Self> {
        let _exit_guard = memory::ExitGuard::new(device.handle)?;
        let allocation = Allocation::new::<T>(device, kind, len)?;
        let buffer = Self { allocation, len, element: PhantomData, _exit_guard };
        // SAFETY: the allocation is host memory for `len` elements.
        unsafe { buffer.start().write_bytes(0, len) };
        Ok(buffer)
    }

    fn start(&self) -> NonNull<T> {
        NonNull::new(self.allocation.address as *mut T).unwrap_or(NonNull::dangling())
    }
}

macro_rules! host_buffer {
    ($(#[$doc:meta])* $Buffer:ident, $kind:expr) => {
        $(#[$doc])*
        pub struct $Buffer<T>(HostAllocation<T>);

        impl<T: Plain> $Buffer<T> {
            pub(crate) fn new(device: &Device, len: usize) -> Result<Self> {
                HostAllocation::zeroed(device, $kind, len).map(Self)
            }
        }

        impl<T: Plain> Deref for $Buffer<T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                // SAFETY: the memory is aligned, initialised and ours, and exit does not free it.
                unsafe { slice::from_raw_parts(self.0.start().as_ptr(), self.0.len) }
            }
        }

        impl<T: Plain> DerefMut for $Buffer<T> {
            fn deref_mut(&mut self) -> &mut [T] {
                // SAFETY: as in `deref`.
                unsafe { slice::from_raw_parts_mut(self.0.start().as_ptr(), self.0.len) }
            }
        }

        impl<T> fmt::Debug for $Buffer<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let HostAllocation { allocation, len, .. } = &self.0;
                f.debug_tuple(stringify!($Buffer)).field(allocation).field(len).finish()
            }
        }
    };
}

host_buffer! {
    /// Host memory that a device copies to and from quickly, freed on drop. It derefs to a slice.
    PinnedBuffer, MEMORY_PINNED
}

host_buffer! {
    /// Memory that the host and a device both address, freed on drop. It derefs to a slice.
    ManagedBuffer, MEMORY_MANAGED
}

impl<T: Plain> ManagedBuffer<T> {
    /// A view for the device's work. The host cannot touch the memory while that lasts.
    ///
    /// ```compile_fail,E0502
    /// # fn f(stream: tenon_runtime::Stream, mut buffer: tenon_runtime::ManagedBuffer<u8>) {
    /// let view = buffer.on_device();
    /// stream.scope(|queue| {
    ///     queue.fill_bytes(view, 1)?;
    ///     Ok(buffer[0])
    /// });
    /// # }
    /// ```
    pub fn on_device(&mut self) -> Slice<'_, T> {
        let Allocation { device, address, .. } = &self.0.allocation;
        Slice::new(device.handle, *address, self.0.len)
    }
}

/// Unregisters host memory when it is dropped. It is private, since forgetting one would be unsound.
pub(crate) struct Registration(Option<(Handle, *mut c_void)>);

impl Registration {
    /// # Safety
    ///
    /// The memory outlasts the result, and no work uses it when that is dropped.
    pub unsafe fn new<T>(device: &Device, memory: &mut [T]) -> Result<Self> {
        let (start, size) = (memory.as_mut_ptr().cast(), size_of_val(memory) as u64);
        if size == 0 {
            return Ok(Self(None));
        }
        // SAFETY: the caller keeps the memory.
        unsafe { memory::register_host(device.handle, start, size, 0) }?;
        Ok(Self(Some((device.handle, start))))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some((device, start)) = self.0 {
            // SAFETY: `new` was promised that it is unused.
            drop(unsafe { memory::unregister_host(device, start) });
        }
    }
}
