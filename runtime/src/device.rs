//! A device, from which everything else is made.

use std::ffi::{CStr, CString, c_void};
use std::fmt;
use std::sync::Arc;

use tenon_abi::{self as abi, DeviceInfo, DeviceOptions, MemoryInfo, PoolStats};

use crate::engine::device::{self, Description};
use crate::engine::{Handle, memory};
use crate::error::error;
use crate::host_buffer::Registration;
use crate::{
    Buffer, Event, ManagedBuffer, Module, PinnedBuffer, Plain, Result, Runtime, Slice, Stream,
};

/// A device of some plugin. It is opened at its first use, and stays open as long as its runtime.
#[derive(Clone)]
pub struct Device {
    pub(crate) handle: Handle,
    about: Arc<Description>,
    _runtime: Runtime,
}

/// The vendor's own objects behind a device. The plugin owns them: use them, but do not destroy
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NativeDevice {
    /// One of the `NATIVE_*` constants in [`abi::native`], which says what the other two are.
    pub api: u32,
    /// The vendor's device.
    pub device: u64,
    /// Its context, or 0 where the API has none.
    pub context: u64,
}

/// A plugin's extension. Both pointers last as long as the [`Device`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Extension {
    /// The table, whose type the extension defines.
    pub table: *const c_void,
    /// The plugin's own handle of the device, which is what the table's calls take.
    pub device: *mut abi::Device,
}

impl Device {
    pub(crate) fn new(runtime: Runtime, handle: Handle) -> Result<Self> {
        Ok(Self { handle, about: device::describe(handle)?, _runtime: runtime })
    }

    /// The product's name.
    pub fn name(&self) -> &str {
        self.about.name.as_str()
    }

    /// The instruction set, such as `sm_90`.
    pub fn architecture(&self) -> &str {
        self.about.architecture.as_str()
    }

    /// Who made it, or an empty string if the plugin does not say.
    pub fn vendor(&self) -> &str {
        self.about.vendor.as_str()
    }

    /// The plugin's name.
    pub fn plugin(&self) -> &str {
        self.about.plugin.as_str()
    }

    /// The driver's name and version.
    pub fn driver(&self) -> &str {
        self.about.driver.as_str()
    }

    /// Its place among its plugin's devices.
    pub fn index(&self) -> u32 {
        self.about.index
    }

    /// Its capabilities and limits.
    pub fn info(&self) -> &DeviceInfo {
        &self.about.info
    }

    /// Opens it now, with room for `limit` streams instead of 32. Fails if it is open already with
    /// another limit.
    pub fn open_with_stream_limit(&self, limit: u32) -> Result<()> {
        let options = DeviceOptions { stream_limit: limit, ..Default::default() };
        device::open(self.handle, Some(&options))
    }

    /// The counters of its stream pool.
    pub fn pool_stats(&self) -> Result<PoolStats> {
        device::pool_stats(self.handle)
    }

    /// Its free and total memory now. A plugin for ABI 1.0 gives `UNSUPPORTED`.
    pub fn memory_info(&self) -> Result<MemoryInfo> {
        memory::info(self.handle)
    }

    /// Allocates device memory that holds a copy of `data`.
    pub fn buffer<T: Plain>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = Buffer::new(self, data.len())?;
        buffer.write(data).map(|()| buffer)
    }

    /// Allocates device memory for `len` elements, all zero.
    pub fn zeroed<T: Plain>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::new(self, len)?;
        buffer.as_slice().fill_bytes(0).map(|()| buffer)
    }

    /// Allocates host memory, all zero, that the device copies to and from quickly.
    pub fn pinned<T: Plain>(&self, len: usize) -> Result<PinnedBuffer<T>> {
        PinnedBuffer::new(self, len)
    }

    /// Allocates memory, all zero, that both the host and the device address. A plugin without the
    /// extension `managed-memory/1` gives `UNSUPPORTED`.
    pub fn managed<T: Plain>(&self, len: usize) -> Result<ManagedBuffer<T>> {
        ManagedBuffer::new(self, len)
    }

    /// Pins existing host memory while `work` runs, so that the device copies to and from it
    /// quickly. Memory that overlaps what is pinned already gives `INVALID_ARGUMENT`.
    pub fn with_registered<T: Plain, R>(
        &self,
        memory: &mut [T],
        work: impl FnOnce(&mut [T]) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the memory is borrowed until the registration has been dropped.
        let _registration = unsafe { Registration::new(self, memory) }?;
        work(memory)
    }

    /// A view of pinned, registered or managed host memory, at the device's address for it, for a
    /// kernel to use in place. A device that cannot address it gives `UNSUPPORTED`. Copies and fills
    /// take the view only if the plugin offers `host-memory/1`.
    pub fn map<'a, T: Plain>(&'a self, memory: &'a mut [T]) -> Result<Slice<'a, T>> {
        if size_of_val(memory) == 0 {
            return Ok(Slice::new(self.handle, 0, memory.len()));
        }
        let address = memory::device_address(self.handle, memory.as_mut_ptr().cast())?;
        // SAFETY: the memory is borrowed exclusively, so whatever pins it does so for as long.
        unsafe { Slice::from_raw_parts(self, address, memory.len()) }
    }

    /// Takes device memory that the vendor's API allocated, for use as any other buffer. Dropping
    /// the buffer does not free it. A device without `CAP_FOREIGN_RANGES` gives `UNSUPPORTED`.
    ///
    /// # Safety
    ///
    /// The address is that of `len` elements on this device, which outlast the buffer. The host
    /// holds no reference into them meanwhile.
    pub unsafe fn foreign_buffer<T: Plain>(&self, address: u64, len: usize) -> Result<Buffer<T>> {
        // SAFETY: the caller's promises are passed on.
        unsafe { Buffer::foreign(self, address, len) }
    }

    /// The value of a `LIMIT_*` in [`abi::extension`], or `UNSUPPORTED`.
    pub fn limit(&self, limit: u32) -> Result<u64> {
        device::limit(self.handle, limit)
    }

    /// Makes a `LIMIT_*` at least `value` for later launches, or gives `UNSUPPORTED`.
    pub fn set_limit(&self, limit: u32, value: u64) -> Result<()> {
        device::set_limit(self.handle, limit, value)
    }

    /// Leases a stream from the pool. If all that are free are still draining, waits for one.
    pub fn stream(&self) -> Result<Stream> {
        Stream::new(self, 0)
    }

    /// As [`Self::stream`], but gives `WOULD_BLOCK` instead of waiting.
    pub fn try_stream(&self) -> Result<Stream> {
        Stream::new(self, abi::ACQUIRE_NO_WAIT)
    }

    /// Makes an event, which is complete until it is first recorded.
    pub fn event(&self) -> Result<Event> {
        Event::new(self, 0)
    }

    /// Makes an event that also serves for [`Event::duration_since`]. A plugin for ABI 1.0 gives
    /// `UNSUPPORTED`.
    pub fn timed_event(&self) -> Result<Event> {
        Event::new(self, abi::EVENT_TIMING)
    }

    /// Says whether it could load an image. Of several, the one with the highest rank suits it best.
    pub fn rank_image(&self, image: &[u8]) -> Result<u32> {
        device::check_image(self.handle, image)
    }

    /// Loads an image.
    ///
    /// # Safety
    ///
    /// The image is native code, whose constructors and destructors may run in this process.
    pub unsafe fn load(&self, image: &[u8]) -> Result<Module> {
        // SAFETY: the caller vouches for the image.
        unsafe { Module::load(self, image) }
    }

    /// The vendor's device and context. A buffer's address is then the vendor's pointer.
    ///
    /// A plugin without the extension `native-handles/1` gives `UNSUPPORTED`.
    pub fn native(&self) -> Result<NativeDevice> {
        device::native(self.handle).map(|(api, device, context)| NativeDevice {
            api,
            device,
            context,
        })
    }

    /// Whether the plugin offers an extension, such as [`abi::extension::PEER_COPY`]. Where it lacks
    /// a standard one, the runtime does that work with core calls, which may finish before returning.
    pub fn has_extension(&self, name: &CStr) -> Result<bool> {
        device::has_extension(self.handle, name)
    }

    /// The plugin's extension called `name/revision`, or `UNSUPPORTED`.
    pub fn extension(&self, name: &str) -> Result<Extension> {
        let (table, device) = device::extension(self.handle, &c_name(name)?)?;
        Ok(Extension { table, device })
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} device {} ({})", self.plugin(), self.index(), self.name())
    }
}

pub(crate) fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| error!(INVALID_ARGUMENT, "the name {name:?} contains a NUL"))
}
