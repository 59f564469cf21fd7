//! The table of calls that a plugin fills in the handshake.

use core::ffi::{c_char, c_void};

use crate::layouts::TABLE_SIZES;
use crate::{
    Device, DeviceInfo, DeviceOptions, Error, Event, Instance, Kernel, KernelDesc, KernelInfo,
    LaunchDesc, MemoryInfo, Module, PlatformInfo, PoolStats, Services, Status, Stream,
};

/// A plugin's calls. Every field of the agreed version is required (VER-04).
///
/// Unless a slot says otherwise:
///
/// - **Threads.** It may be called from any thread, and at the same time as any other call, on the
///   same handles too (INIT-06). A call that ends a handle is the last to use it. A call may come
///   from a library's constructor, so the caller may hold the dynamic loader's lock.
/// - **Ownership.** Pointers are borrowed for the call alone. Only `error` may be null.
/// - **Failure.** A call that fails has changed nothing, and its outputs mean nothing. A call that
///   ends a handle ends it whatever it returns.
/// - **Trust.** The host passes only live handles of the same device, and ranges within live memory.
///
/// A copy, fill or launch is *work*. On a stream it may finish after the call returns, and the
/// memory, kernel and module that it uses must last until it has. With a null stream it is
/// *blocking*: finished when the call returns, and unordered with the streams (POOL-07). Once a
/// blocking call has returned, with any status, its work never touches the caller's memory.
///
/// Work that is unordered and uses the same bytes leaves unspecified values there, and harms
/// nothing else.
///
/// A query never blocks, with one exception: a plugin that runs work on the host's threads, and
/// that the system refuses every thread, runs the queued work in the query (STREAM-03).
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct Plugin {
    /// In: the capacity in bytes. Out: the bytes filled.
    pub size: u32,
    /// The agreed major version.
    pub abi_major: u16,
    /// The agreed minor version: the lower of the host's and the plugin's.
    pub abi_minor: u16,
    /// The manifest's `name` (LOAD-03): NUL-terminated, in static storage.
    pub name: *const c_char,
    /// The manifest's `version` (LOAD-03): NUL-terminated, in static storage.
    pub version: *const c_char,

    /// Starts the driver and makes an instance, which the host ends with `shutdown`. It opens no
    /// device (INIT-02). No flag is defined.
    ///
    /// `NO_DRIVER`, `NO_DEVICE` and `BAD_DRIVER` say why there is nothing to use (INIT-01). A failure
    /// leaves nothing behind (INIT-04). Any thread; instances are independent (INIT-05).
    pub init: Option<
        unsafe extern "C" fn(
            services: *const Services,
            flags: u32,
            instance: *mut *mut Instance,
            error: *mut Error,
        ) -> Status,
    >,
    /// Ends an instance and its threads. The host has closed its devices.
    ///
    /// The handle is invalid afterwards, also on failure. Any thread, or an exit handler (INIT-07).
    pub shutdown:
        Option<unsafe extern "C" fn(instance: *mut Instance, error: *mut Error) -> Status>,
    /// Gives the table of the extension called `name/revision`, or null if there is none (VER-05).
    ///
    /// The plugin owns the table, which lasts until `shutdown`. It cannot fail. Any thread.
    pub get_extension:
        Option<unsafe extern "C" fn(instance: *mut Instance, name: *const c_char) -> *const c_void>,
    /// Describes the driver in `*info`, which the host owns and has zeroed but for its `size`.
    ///
    /// A failure changes nothing. Any thread.
    pub platform_info: Option<
        unsafe extern "C" fn(
            instance: *mut Instance,
            info: *mut PlatformInfo,
            error: *mut Error,
        ) -> Status,
    >,
    /// Gives the number of devices: at least 1, and the same for the instance's whole life.
    ///
    /// A failure changes nothing. Any thread.
    pub device_count: Option<
        unsafe extern "C" fn(instance: *mut Instance, count: *mut u32, error: *mut Error) -> Status,
    >,
    /// Describes a device, without opening it, in `*info`, which the host owns and has zeroed but
    /// for its `size`.
    ///
    /// An index past the count gives `INVALID_ARGUMENT`. Any thread.
    pub device_info: Option<
        unsafe extern "C" fn(
            instance: *mut Instance,
            index: u32,
            info: *mut DeviceInfo,
            error: *mut Error,
        ) -> Status,
    >,
    /// Says whether a device could load an image, without opening the device or running the image.
    /// Of several images that it accepts, the one with the highest `*rank` suits it best.
    ///
    /// Fails with `INVALID_IMAGE` or `WRONG_ARCHITECTURE` (IMAGE-02), or `INVALID_ARGUMENT` for an
    /// index past the count. The image is borrowed, has any alignment, and may be null when
    /// `length` is 0. Any thread.
    pub image_check: Option<
        unsafe extern "C" fn(
            instance: *mut Instance,
            index: u32,
            image: *const c_void,
            length: u64,
            rank: *mut u32,
            error: *mut Error,
        ) -> Status,
    >,
    /// Opens a device, with an empty stream pool (POOL-01). The host ends it with `device_close`.
    /// One index may be open several times, and the handles share no objects.
    ///
    /// An index past the count gives `INVALID_ARGUMENT`. A failure leaves nothing behind. Any thread.
    pub device_open: Option<
        unsafe extern "C" fn(
            instance: *mut Instance,
            index: u32,
            options: *const DeviceOptions,
            device: *mut *mut Device,
            error: *mut Error,
        ) -> Status,
    >,
    /// Waits for the device's work, then frees it and all that it still holds (INIT-08).
    ///
    /// Its handles and addresses are invalid afterwards, also on failure. Any thread, once no other
    /// call is using the device.
    pub device_close:
        Option<unsafe extern "C" fn(device: *mut Device, error: *mut Error) -> Status>,

    /// Allocates memory of a `MEMORY_*` kind, not cleared, which the host ends with `memory_free`.
    /// A length of 0 gives the address 0 (MEM-01). No flag is defined.
    ///
    /// After `OUT_OF_MEMORY` the device is still usable (MEM-02). Any thread.
    pub memory_alloc: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            kind: u32,
            length: u64,
            flags: u32,
            address: *mut u64,
            error: *mut Error,
        ) -> Status,
    >,
    /// Frees an allocation that no unfinished work uses, given the kind that it was made with.
    /// Freeing the address 0 succeeds (MEM-01). It may wait for the device's other work.
    ///
    /// The address is invalid afterwards, also on failure. Any thread.
    pub memory_free: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            kind: u32,
            address: u64,
            error: *mut Error,
        ) -> Status,
    >,
    /// Copies from host memory, pinned or not, to device memory or a global (MEM-03). The source
    /// stays borrowed until the work has finished, and the host leaves it unchanged; work that is
    /// ordered before the copy may write a pinned source (STREAM-09). A length of 0 succeeds whatever the
    /// addresses are (MEM-01).
    ///
    /// A failure queues nothing and leaves the stream usable. Any thread.
    pub copy_to_device: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            to: u64,
            from: *const c_void,
            length: u64,
            error: *mut Error,
        ) -> Status,
    >,
    /// Copies from device memory or a global to host memory, pinned or not (MEM-03). The
    /// destination stays borrowed until the work has finished. A length of 0 succeeds whatever the
    /// addresses are (MEM-01).
    ///
    /// A failure queues nothing and leaves the stream usable. Any thread.
    pub copy_to_host: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            to: *mut c_void,
            from: u64,
            length: u64,
            error: *mut Error,
        ) -> Status,
    >,
    /// Copies between two ranges of device memory or globals that do not overlap (MEM-03). Both
    /// last until the work has finished. A length of 0 succeeds whatever the addresses are (MEM-01).
    ///
    /// A failure queues nothing and leaves the stream usable. Any thread.
    pub copy_on_device: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            to: u64,
            from: u64,
            length: u64,
            error: *mut Error,
        ) -> Status,
    >,
    /// Sets each byte of a range of device memory or a global to `value` (MEM-03). The range lasts
    /// until the work has finished. A length of 0 succeeds whatever the address is (MEM-01).
    ///
    /// A failure queues nothing and leaves the stream usable. Any thread.
    pub fill: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            to: u64,
            value: u8,
            length: u64,
            error: *mut Error,
        ) -> Status,
    >,

    /// Loads an image as a module, which the host ends with `module_unload`. The image has any
    /// alignment and no terminator, and may be overwritten once the call returns (IMAGE-01). No
    /// flag is defined.
    ///
    /// Fails as `image_check` does, and with a compiler's log as the message if there is one. A
    /// failure leaves nothing behind. Any thread.
    pub module_load: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            image: *const c_void,
            length: u64,
            flags: u32,
            module: *mut *mut Module,
            error: *mut Error,
        ) -> Status,
    >,
    /// Unloads a module. The host has closed its kernels, and no unfinished work uses it.
    ///
    /// The handle and its globals' addresses are invalid afterwards, also on failure. Any thread.
    pub module_unload: Option<
        unsafe extern "C" fn(device: *mut Device, module: *mut Module, error: *mut Error) -> Status,
    >,
    /// Finds a global variable of a module. The module owns its memory (IMAGE-04).
    ///
    /// An unknown name gives `NOT_FOUND`, as does every name without `CAP_GLOBALS`. Any thread.
    pub global_find: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            module: *mut Module,
            name: *const c_char,
            address: *mut u64,
            length: *mut u64,
            error: *mut Error,
        ) -> Status,
    >,
    /// Opens a kernel, which the host ends with `kernel_close`. One name may be open several times.
    ///
    /// An unknown name gives `NOT_FOUND` (IMAGE-03). A description that is malformed, is larger than
    /// `max_args_size`, or differs from what the image tells gives `INVALID_ARGUMENT`. The one flag
    /// is `KERNEL_PACKED_ARGS`, which an instance that was agreed below 1.2 does not know (VER-08).
    /// A failure leaves the module usable. Any thread.
    pub kernel_open: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            module: *mut Module,
            desc: *const KernelDesc,
            kernel: *mut *mut Kernel,
            error: *mut Error,
        ) -> Status,
    >,
    /// Closes a kernel that no unfinished work uses.
    ///
    /// The handle is invalid afterwards, also on failure. Any thread.
    pub kernel_close: Option<
        unsafe extern "C" fn(device: *mut Device, kernel: *mut Kernel, error: *mut Error) -> Status,
    >,
    /// Runs every thread of a grid once (LAUNCH-01). The arguments are captured before the call
    /// returns (LAUNCH-03); the memory that they point to lasts until the work has finished.
    ///
    /// A zero dimension, anything past a limit, or a wrong `args_size` gives `INVALID_LAUNCH`
    /// (LAUNCH-02). Then nothing has run, and the stream is still usable (LAUNCH-05). Any thread.
    pub launch: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            kernel: *mut Kernel,
            desc: *const LaunchDesc,
            error: *mut Error,
        ) -> Status,
    >,

    /// Leases an idle stream to the caller alone, until `stream_release` (POOL-02). If the pool is
    /// full and its free streams are all still draining, waits for the first to become idle
    /// (POOL-06); with the flag `ACQUIRE_NO_WAIT` it gives `WOULD_BLOCK` instead.
    ///
    /// Gives `POOL_EXHAUSTED` exactly when `limit` leases are out (POOL-04). A failure takes no
    /// lease. Any thread.
    pub stream_acquire: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            flags: u32,
            stream: *mut *mut Stream,
            error: *mut Error,
        ) -> Status,
    >,
    /// Ends a lease. Work still queued completes, and the stream is not leased again until then
    /// (POOL-05).
    ///
    /// The handle is invalid afterwards, also on failure. Any thread.
    pub stream_release: Option<
        unsafe extern "C" fn(device: *mut Device, stream: *mut Stream, error: *mut Error) -> Status,
    >,
    /// Puts the pool's counters in `*stats`, which the host owns and has zeroed but for its `size`.
    ///
    /// It never waits for work, and a failure changes nothing. Any thread.
    pub pool_stats: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stats: *mut PoolStats,
            error: *mut Error,
        ) -> Status,
    >,
    /// Sets `*done` to 1 if all that was queued on the stream before this call has finished, and to
    /// 0 if not. It never blocks, and a host that only polls sees the work finish (STREAM-03).
    ///
    /// The only failure of earlier work that it can report is `DEVICE_LOST` (STREAM-04). Any thread.
    pub stream_query: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            done: *mut u32,
            error: *mut Error,
        ) -> Status,
    >,
    /// Waits for all that was queued on the stream before this call. Its results are then visible
    /// to the host and on every stream (STREAM-03). The lease goes on.
    ///
    /// The only failure of earlier work that it can report is `DEVICE_LOST` (STREAM-04). After any
    /// other failure, the work may still be running. Any thread.
    pub stream_sync: Option<
        unsafe extern "C" fn(device: *mut Device, stream: *mut Stream, error: *mut Error) -> Status,
    >,
    /// Makes later work on the stream wait for the event's latest record. Recording or destroying
    /// the event afterwards does not change the wait (STREAM-02).
    ///
    /// A failure queues nothing and leaves the stream usable. Any thread.
    pub stream_wait_event: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            event: *mut Event,
            error: *mut Error,
        ) -> Status,
    >,

    /// Makes an event, which the host ends with `event_destroy`. It is complete until it is first
    /// recorded (STREAM-02). The one flag is `EVENT_TIMING`, which an instance that was agreed at
    /// 1.0 does not know (VER-08).
    ///
    /// A failure leaves nothing behind. Any thread.
    pub event_create: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            flags: u32,
            event: *mut *mut Event,
            error: *mut Error,
        ) -> Status,
    >,
    /// Destroys an event, which may still be pending. Waits already queued are unaffected.
    ///
    /// The handle is invalid afterwards, also on failure. Any thread.
    pub event_destroy: Option<
        unsafe extern "C" fn(device: *mut Device, event: *mut Event, error: *mut Error) -> Status,
    >,
    /// Makes the event stand for all that is queued on the stream so far, in place of any earlier
    /// record, finished or not. The record outlasts the stream's lease (POOL-05).
    ///
    /// After a failure the earlier record stands. Any thread.
    pub event_record: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            stream: *mut Stream,
            event: *mut Event,
            error: *mut Error,
        ) -> Status,
    >,
    /// Sets `*done` to 1 if the event's latest record has finished, and to 0 if not. It never
    /// blocks, and a host that only polls sees the work finish (STREAM-03).
    ///
    /// The only failure of earlier work that it can report is `DEVICE_LOST` (STREAM-04). Any thread.
    pub event_query: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            event: *mut Event,
            done: *mut u32,
            error: *mut Error,
        ) -> Status,
    >,
    /// Waits for the event's latest record. The results of the work before it are then visible to
    /// the host and on every stream.
    ///
    /// The only failure of earlier work that it can report is `DEVICE_LOST` (STREAM-04). After any
    /// other failure, the work may still be running. Any thread.
    pub event_sync: Option<
        unsafe extern "C" fn(device: *mut Device, event: *mut Event, error: *mut Error) -> Status,
    >,

    /// Gives the time from when the latest record of `start` finished to when that of `end` did, on
    /// whichever streams. It is negative if `end` came first (STREAM-07). It never blocks. Since 1.1.
    ///
    /// An event that was made without `EVENT_TIMING`, or was never recorded, gives
    /// `INVALID_ARGUMENT`. Otherwise one that is still pending gives `WOULD_BLOCK` (STREAM-08). A
    /// failure changes nothing. Any thread.
    pub event_elapsed: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            start: *mut Event,
            end: *mut Event,
            nanoseconds: *mut i64,
            error: *mut Error,
        ) -> Status,
    >,
    /// Puts the device's free and total memory in `*info`, which the host owns and has zeroed but
    /// for its `size` (MEM-06). Since 1.1.
    ///
    /// A failure changes nothing. Any thread.
    pub memory_info: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            info: *mut MemoryInfo,
            error: *mut Error,
        ) -> Status,
    >,
    /// Describes a kernel in `*info`, which the host owns and has zeroed but for its `size`. The
    /// suggestion is for blocks with `shared_size` bytes of dynamic shared memory; the limits do
    /// not depend on that. Since 1.1.
    ///
    /// A `shared_size` past the kernel's limit gives `INVALID_ARGUMENT` (KERNEL-02). A failure
    /// changes nothing. Any thread.
    pub kernel_info: Option<
        unsafe extern "C" fn(
            device: *mut Device,
            kernel: *mut Kernel,
            shared_size: u32,
            info: *mut KernelInfo,
            error: *mut Error,
        ) -> Status,
    >,
}

/// The bytes of the plugin's table that ABI 1.0 requires.
pub const PLUGIN_SIZE_1_0: u32 = 280;
/// The bytes of the plugin's table that ABI 1.1 requires.
pub const PLUGIN_SIZE_1_1: u32 = 304;
/// The bytes of the plugin's table that ABI 1.2 requires. It added no slot.
pub const PLUGIN_SIZE_1_2: u32 = 304;

impl Plugin {
    /// The bytes of the table that a minor version requires, or `None` for one not known here.
    pub const fn size_at(minor: u16) -> Option<u32> {
        if (minor as usize) < TABLE_SIZES.len() { Some(TABLE_SIZES[minor as usize]) } else { None }
    }

    /// The name of the first field that `abi_minor` requires and that is null or lies past `size`.
    pub fn first_missing(&self) -> Option<&'static str> {
        let required = Self::size_at(self.abi_minor).unwrap_or(size_of::<Self>() as u32);
        // SAFETY: only pointers follow the size and the version.
        unsafe { crate::slots::first_missing(self, "Plugin", self.size, required) }
    }
}

// SAFETY: the only pointers are to functions and to immutable text in static storage.
unsafe impl Send for Plugin {}
// SAFETY: as for `Send`.
unsafe impl Sync for Plugin {}
