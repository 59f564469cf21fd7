//! What a plugin implements. A method that a later version adds has a default.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use tenon_abi::status;

use crate::{
    DeviceInfo, Error, Extensions, Host, KernelInfo, Launch, Manifest, MemoryInfo, Result,
    Signature,
};

/// One instance of a plugin: a started driver. Dropping it is `shutdown`.
///
/// It holds all of the plugin's state, and outlives its devices. An `index` is always below
/// [`device_count`](Self::device_count).
pub trait Platform: Sized + Send + Sync + 'static {
    /// What the gate reads.
    const MANIFEST: Manifest;

    /// Whether no vendor driver lies beneath the plugin. If so, it must go on working during exit,
    /// and in the child of a `fork` that happened while it was idle.
    const DRIVERLESS: bool = false;

    /// The `NATIVE_*` kind of the driver's handles. Setting it offers `native-handles/1`, served by
    /// [`Device::native_handles`] and [`Device::native_stream`].
    const NATIVE_API: Option<u32> = None;

    /// An open device.
    type Device: Device;

    /// Starts the driver, and opens no device. Says `NO_DRIVER`, `NO_DEVICE` or `BAD_DRIVER` when
    /// there is nothing to use; the SDK turns a count of 0 into `NO_DEVICE`.
    fn init(host: Host) -> Result<Self>;

    /// The driver's name and version, as a person would report them.
    fn driver(&self) -> String;

    /// How many devices there are. It never changes.
    fn device_count(&self) -> u32;

    /// Describes a device without opening it.
    fn device_info(&self, index: u32) -> Result<DeviceInfo>;

    /// Ranks an image for a device without opening it; the highest rank suits best. Fails with
    /// `INVALID_IMAGE` or `WRONG_ARCHITECTURE`. The image is never empty.
    fn check_image(&self, index: u32, image: &[u8]) -> Result<u32>;

    /// Opens a device, and makes no stream. One index may be open several times.
    fn open(&self, index: u32) -> Result<Self::Device>;

    /// The standard extensions that every device can do. The SDK asks once, after
    /// [`init`](Self::init).
    fn standard_extensions(&self) -> Extensions<Self::Device> {
        Extensions::new()
    }

    /// The table of one of the plugin's own extensions, which lasts as long as `self`. Its calls can
    /// use [`device_from_handle`](crate::device_from_handle) and [`Error::report`].
    fn extension(&self, name: &CStr) -> Option<NonNull<c_void>> {
        let _ = name;
        None
    }
}

/// An open device. It is dropped after all of its objects.
pub trait Device: Memory + Kernels + Send + Sync + 'static {
    /// The vendor's device and its context, or 0 where the API has none.
    fn native_handles(&self) -> Result<(u64, u64)> {
        Err(unsupported("native handles"))
    }

    /// The vendor's stream.
    fn native_stream(&self, stream: &Self::Stream) -> Result<u64> {
        let _ = stream;
        Err(unsupported("native streams"))
    }
}

/// A device's streams and events.
///
/// The only failure of earlier work that a method may report is `DEVICE_LOST`. No method gives that
/// status until the work on every stream has stopped: from then on the SDK answers each wait at
/// once, and the host frees the memory that it had lent.
pub trait Streams {
    /// A queue of work that runs in order. It is idle when it is dropped, unless the device is lost.
    type Stream: Send + Sync + 'static;
    /// A point in a stream. It may be pending when it is dropped; waits already queued still hold.
    type Event: Send + Sync + 'static;

    /// Makes a stream that is unordered with every other.
    fn create_stream(&self) -> Result<Self::Stream>;

    /// Undoes what the last lease may have changed, such as an attribute that was set through the
    /// native handle. The stream is idle, and must stay so. It is called before each lease but the
    /// stream's first; a failure fails that `stream_acquire`, and the stream stays in the pool.
    fn reset_stream(&self, stream: &Self::Stream) -> Result<()> {
        let _ = stream;
        Ok(())
    }

    /// A stream on which work finishes inside the call, from any number of threads at once. If
    /// there is one, blocking calls use it; if not, they queue on a spare stream and wait.
    fn immediate_stream(&self) -> Option<&Self::Stream> {
        None
    }

    /// Whether all that was queued has finished. It never blocks, and a caller that only polls must
    /// see the work finish.
    fn query_stream(&self, stream: &Self::Stream) -> Result<bool>;

    /// Waits for all that was queued. After any failure but `DEVICE_LOST`, the SDK takes it that the
    /// work goes on.
    fn sync_stream(&self, stream: &Self::Stream) -> Result<()>;

    /// Makes an event, which is complete until it is first recorded.
    fn create_event(&self) -> Result<Self::Event>;

    /// Makes the event stand for all that is queued on the stream, in place of any earlier record,
    /// finished or not.
    fn record_event(&self, stream: &Self::Stream, event: &Self::Event) -> Result<()>;

    /// Makes later work on the stream wait for the event's latest record, whatever becomes of the
    /// event afterwards.
    fn wait_event(&self, stream: &Self::Stream, event: &Self::Event) -> Result<()>;

    /// Whether the latest record has finished. It never blocks.
    fn query_event(&self, event: &Self::Event) -> Result<bool>;

    /// Waits for the latest record.
    fn sync_event(&self, event: &Self::Event) -> Result<()>;

    /// As [`create_event`](Self::create_event), for an event that notes when each record finishes.
    /// Since ABI 1.1.
    fn create_timed_event(&self) -> Result<Self::Event> {
        Err(unsupported("timed events"))
    }

    /// The nanoseconds from when the latest record of `start` finished to when that of `end` did,
    /// or `None` if either is pending. Both are timed, and have been recorded. It never blocks.
    /// Since ABI 1.1.
    fn elapsed(&self, start: &Self::Event, end: &Self::Event) -> Result<Option<i64>> {
        let _ = (start, end);
        Err(unsupported("timed events"))
    }
}

/// Where an allocation lies.
///
/// A kind that a later version adds gets methods of its own, so a `match` on this stays complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    /// On the device.
    Device,
    /// In host memory that the device copies to and from quickly. Its address is a host pointer.
    Pinned,
}

/// A device's memory. No length is 0. A copy or fill that fails must have queued nothing.
pub trait Memory: Streams {
    /// Allocates at the alignment in [`DeviceInfo`], and gives an address other than 0. Any length
    /// may be asked for; an impossible one is `OUT_OF_MEMORY`.
    fn allocate(&self, kind: MemoryKind, length: u64) -> Result<u64>;

    /// Frees an allocation.
    ///
    /// # Safety
    ///
    /// [`allocate`](Self::allocate) gave `address` for `kind` and `length`. It is not yet freed, and
    /// no unfinished work uses it.
    unsafe fn free(&self, kind: MemoryKind, address: u64, length: u64) -> Result<()>;

    /// Queues a copy from host memory, pinned or not.
    ///
    /// # Safety
    ///
    /// Both ranges are valid until the work has finished.
    unsafe fn copy_to_device(
        &self,
        stream: &Self::Stream,
        to: u64,
        from: *const u8,
        length: usize,
    ) -> Result<()>;

    /// Queues a copy to host memory, pinned or not.
    ///
    /// # Safety
    ///
    /// Both ranges are valid until the work has finished.
    unsafe fn copy_to_host(
        &self,
        stream: &Self::Stream,
        to: *mut u8,
        from: u64,
        length: usize,
    ) -> Result<()>;

    /// Queues a copy within the device.
    ///
    /// # Safety
    ///
    /// Both ranges are valid until the work has finished, and do not overlap.
    unsafe fn copy_on_device(
        &self,
        stream: &Self::Stream,
        to: u64,
        from: u64,
        length: usize,
    ) -> Result<()>;

    /// Queues a fill of device memory with one byte.
    ///
    /// # Safety
    ///
    /// The range is valid until the work has finished.
    unsafe fn fill(&self, stream: &Self::Stream, to: u64, value: u8, length: usize) -> Result<()>;

    /// The device's free and total memory now. Since ABI 1.1.
    fn memory_info(&self) -> Result<MemoryInfo> {
        Err(unsupported("free and total memory"))
    }
}

/// A device's modules.
pub trait Modules {
    /// A loaded image. It is dropped after its kernels, when no unfinished work uses it.
    type Module: Send + Sync + 'static;

    /// Loads an image, with its own globals. Fails as [`Platform::check_image`] does. The image is
    /// never empty, and has any alignment and no terminator.
    ///
    /// # Safety
    ///
    /// Loading may run the image's code.
    unsafe fn load_module(&self, image: &[u8]) -> Result<Self::Module>;

    /// The address and length of a global variable. Without `CAP_GLOBALS`, leave the default.
    fn find_global(&self, module: &Self::Module, name: &CStr) -> Result<(u64, u64)> {
        let _ = module;
        Err(Error::new(status::NOT_FOUND, format_args!("no global {name:?}: the device has none")))
    }
}

/// A device's kernels.
pub trait Kernels: Modules + Streams {
    /// An open kernel. It is dropped when no unfinished work uses it.
    type Kernel: Send + Sync + 'static;

    /// Opens a kernel; an unknown name is `NOT_FOUND`. Where the image tells the kernel's
    /// parameters, hold the signature to them with [`Signature::expect_layout`].
    fn open_kernel(&self, module: &Self::Module, signature: &Signature<'_>)
    -> Result<Self::Kernel>;

    /// Queues a launch, and captures its arguments before it returns. The launch is within the
    /// device's limits, and its arguments have the signature's size. A failure must queue nothing.
    ///
    /// # Safety
    ///
    /// The kernel, its module and the memory that it uses are valid until the work has finished,
    /// and the kernel's code is sound for these arguments.
    unsafe fn launch(
        &self,
        stream: &Self::Stream,
        kernel: &Self::Kernel,
        launch: &Launch<'_>,
    ) -> Result<()>;

    /// The kernel's own limits, to which [`launch`](Self::launch) holds it. Since ABI 1.1.
    fn kernel_info(&self, kernel: &Self::Kernel) -> Result<KernelInfo> {
        let _ = kernel;
        Err(unsupported("a kernel's limits"))
    }

    /// The threads in a block that keep the device busiest, when each block has `shared_size` bytes
    /// of dynamic shared memory, which is within the kernel's limit. The SDK holds the answer to
    /// what can be launched. Since ABI 1.1.
    fn suggest_block_threads(&self, kernel: &Self::Kernel, shared_size: u32) -> Result<u32> {
        let _ = (kernel, shared_size);
        Err(unsupported("a suggested block size"))
    }

    /// The offset and length of each of a kernel's parameters, as the image tells them, for a host
    /// that passes the arguments as one block. An unknown name is `NOT_FOUND`, and an image that
    /// does not tell is `UNSUPPORTED`. Since ABI 1.2.
    ///
    /// The SDK then opens the kernel with a signature of `PARAM_VALUE`s in these places, and cuts
    /// each launch's arguments to its size.
    fn kernel_layout(&self, module: &Self::Module, name: &CStr) -> Result<Vec<(u32, u32)>> {
        let _ = (module, name);
        Err(unsupported("the layout of a kernel's arguments"))
    }
}

fn unsupported(what: &str) -> Error {
    Error::new(status::UNSUPPORTED, format_args!("this plugin does not provide {what}"))
}
