//! The functions that `libtenon.so.1` exports.

use core::ffi::{c_char, c_void};

use tenon_abi::{
    Device, DeviceInfo, DeviceOptions, Error, Event, Kernel, KernelDesc, KernelInfo, LaunchDesc,
    MemoryInfo, Module, PlatformInfo, PoolStats, Status, Stream,
};

use crate::{ActivityFn, PluginInfo, Program, ProgramDesc, Subscriber};

unsafe extern "C" {
    /// Gives the version that this library provides. Either pointer may be null. Needs no init.
    pub fn tenon_version(major: *mut u16, minor: *mut u16);

    /// Gives a status's name in static storage, such as "POOL_EXHAUSTED", or "UNKNOWN". Needs no
    /// init.
    pub fn tenon_status_name(status: Status) -> *const c_char;

    /// Starts the runtime for a caller that targets version `major.minor`, or counts one more
    /// user of it. It reads manifests and policy, and loads no plugin.
    ///
    /// A version that this library does not provide gives `VERSION_MISMATCH`, and a policy that
    /// cannot be read `BAD_POLICY`. A failure is not counted.
    pub fn tenon_init(major: u16, minor: u16, error: *mut Error) -> Status;

    /// Balances one `tenon_init`. The last waits for queued work, frees everything on every device
    /// and shuts the plugins down. Programs and subscribers stay.
    ///
    /// One too many gives `UNINITIALIZED`.
    pub fn tenon_shutdown(error: *mut Error) -> Status;

    /// Gives the number of files on the search path, accepted or not. It loads none.
    pub fn tenon_plugin_count(count: *mut u32, error: *mut Error) -> Status;

    /// Describes a file on the search path, without loading it. Set `info->size` first.
    pub fn tenon_plugin_describe(index: u32, info: *mut PluginInfo, error: *mut Error) -> Status;

    /// Gives the devices of the plugin called `plugin`, loading no other; or, if that is null, of
    /// every plugin that works. `*count` receives how many there are, and `devices` the first
    /// `capacity` of them. A device has one handle until the last shutdown, and needs no release.
    ///
    /// It never succeeds with no device: the error says what is wrong with each plugin.
    pub fn tenon_devices(
        plugin: *const c_char,
        devices: *mut *mut Device,
        capacity: u32,
        count: *mut u32,
        error: *mut Error,
    ) -> Status;

    /// As `tenon_devices`, for the devices that can load an image. Only the plugins whose
    /// manifests list the image's format are loaded.
    pub fn tenon_image_devices(
        image: *const c_void,
        length: u64,
        devices: *mut *mut Device,
        capacity: u32,
        count: *mut u32,
        error: *mut Error,
    ) -> Status;

    /// Says whether a device could load an image, without opening the device. Of several images
    /// that it accepts, the one with the highest `*rank` suits it best.
    pub fn tenon_image_check(
        device: *mut Device,
        image: *const c_void,
        length: u64,
        rank: *mut u32,
        error: *mut Error,
    ) -> Status;

    /// Describes a device, without opening it. Set `info->size` first.
    pub fn tenon_device_describe(
        device: *mut Device,
        info: *mut DeviceInfo,
        error: *mut Error,
    ) -> Status;

    /// Gives the name of a device's plugin, which lasts until the last shutdown, and describes its
    /// driver. Either pointer may be null. Set `info->size` first.
    pub fn tenon_device_platform(
        device: *mut Device,
        plugin: *mut *const c_char,
        info: *mut PlatformInfo,
        error: *mut Error,
    ) -> Status;

    /// Opens a device now, with these options. Without this call a device is opened at its first
    /// use, with a limit of 32 streams. It stays open until the last shutdown.
    ///
    /// Null options accept the device however it is opened. Otherwise, one that is open with other
    /// options gives `INVALID_ARGUMENT`.
    pub fn tenon_device_open(
        device: *mut Device,
        options: *const DeviceOptions,
        error: *mut Error,
    ) -> Status;

    /// Gives the counters of a device's stream pool. Set `stats->size` first.
    pub fn tenon_device_pool_stats(
        device: *mut Device,
        stats: *mut PoolStats,
        error: *mut Error,
    ) -> Status;

    /// Gives a device's free and total memory now. Set `info->size` first. Since 1.1: a plugin for
    /// 1.0 gives `UNSUPPORTED`.
    pub fn tenon_device_memory_info(
        device: *mut Device,
        info: *mut MemoryInfo,
        error: *mut Error,
    ) -> Status;

    /// Gives the table of the plugin's extension `name/revision`, and the plugin's own handle of
    /// the device, which is what the table's calls take. Both last until the last shutdown.
    ///
    /// A plugin without the extension gives `UNSUPPORTED`.
    pub fn tenon_device_extension(
        device: *mut Device,
        name: *const c_char,
        table: *mut *const c_void,
        plugin_device: *mut *mut c_void,
        error: *mut Error,
    ) -> Status;

    /// Gives the vendor's API (one of `NATIVE_*`), device and context, through the extension
    /// `native-handles/1`. Device addresses are then the vendor's pointers.
    pub fn tenon_device_native(
        device: *mut Device,
        api: *mut u32,
        native_device: *mut u64,
        native_context: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Allocates `MEMORY_DEVICE` or `MEMORY_PINNED`, not cleared. The address allows arithmetic.
    /// A length of 0 gives the address 0. No flag is defined.
    pub fn tenon_memory_alloc(
        device: *mut Device,
        kind: u32,
        length: u64,
        flags: u32,
        address: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Frees an allocation of either kind that no unfinished work uses. Freeing 0 succeeds.
    ///
    /// An address that is not the start of a live allocation gives `INVALID_HANDLE`.
    pub fn tenon_memory_free(device: *mut Device, address: u64, error: *mut Error) -> Status;

    /// Gives the `MEMORY_*` kind, the start and the length of the allocation, or the global found
    /// earlier, that holds an address. Any of the three may be null. `NOT_FOUND` if there is none.
    pub fn tenon_memory_find(
        device: *mut Device,
        address: u64,
        kind: *mut u32,
        start: *mut u64,
        length: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Copies from host memory, which stays unchanged until the work has finished, to a range of
    /// one allocation or global.
    pub fn tenon_copy_to_device(
        device: *mut Device,
        stream: *mut Stream,
        to: u64,
        from: *const c_void,
        length: u64,
        error: *mut Error,
    ) -> Status;

    /// Copies from a range of one allocation or global to host memory.
    pub fn tenon_copy_to_host(
        device: *mut Device,
        stream: *mut Stream,
        to: *mut c_void,
        from: u64,
        length: u64,
        error: *mut Error,
    ) -> Status;

    /// Copies between two ranges of one device. Ranges that overlap give `INVALID_ARGUMENT`.
    pub fn tenon_copy_on_device(
        device: *mut Device,
        stream: *mut Stream,
        to: u64,
        from: u64,
        length: u64,
        error: *mut Error,
    ) -> Status;

    /// Sets each byte of a range of one allocation or global to `value`.
    pub fn tenon_fill(
        device: *mut Device,
        stream: *mut Stream,
        to: u64,
        value: u8,
        length: u64,
        error: *mut Error,
    ) -> Status;

    /// Loads an image, which may be overwritten once the call returns. No flag is defined.
    pub fn tenon_module_load(
        device: *mut Device,
        image: *const c_void,
        length: u64,
        flags: u32,
        module: *mut *mut Module,
        error: *mut Error,
    ) -> Status;

    /// Unloads a module that no unfinished work uses, and closes its kernels.
    pub fn tenon_module_unload(module: *mut Module, error: *mut Error) -> Status;

    /// Finds a module's global variable, which can then be copied to and from.
    pub fn tenon_global_find(
        module: *mut Module,
        name: *const c_char,
        address: *mut u64,
        length: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Opens a module's kernel, given its name and parameters.
    pub fn tenon_kernel_open(
        module: *mut Module,
        desc: *const KernelDesc,
        kernel: *mut *mut Kernel,
        error: *mut Error,
    ) -> Status;

    /// Closes a kernel that no unfinished work uses.
    pub fn tenon_kernel_close(kernel: *mut Kernel, error: *mut Error) -> Status;

    /// Gives a kernel's own limits, and the block size that suits it when each block has
    /// `shared_size` bytes of dynamic shared memory. Set `info->size` first. Since 1.1: a plugin for
    /// 1.0 gives `UNSUPPORTED`.
    ///
    /// A `shared_size` past the kernel's limit gives `INVALID_ARGUMENT`.
    pub fn tenon_kernel_describe(
        kernel: *mut Kernel,
        shared_size: u32,
        info: *mut KernelInfo,
        error: *mut Error,
    ) -> Status;

    /// Launches a kernel. The arguments are captured before the call returns.
    ///
    /// Unless the device has `CAP_HOST_POINTERS`, a `PARAM_POINTER` argument that is neither 0 nor
    /// in (or just past) an allocation or a global gives `INVALID_ARGUMENT`.
    pub fn tenon_launch(
        kernel: *mut Kernel,
        stream: *mut Stream,
        desc: *const LaunchDesc,
        error: *mut Error,
    ) -> Status;

    /// Leases an idle stream from the device's pool. `flags` is 0 or `ACQUIRE_NO_WAIT`.
    ///
    /// Gives `POOL_EXHAUSTED` when as many leases are out as the limit allows.
    pub fn tenon_stream_acquire(
        device: *mut Device,
        flags: u32,
        stream: *mut *mut Stream,
        error: *mut Error,
    ) -> Status;

    /// Ends a lease. Work still queued completes.
    pub fn tenon_stream_release(stream: *mut Stream, error: *mut Error) -> Status;

    /// Sets `*done` to 1 if the stream's work has finished, and to 0 if not. It never blocks.
    pub fn tenon_stream_query(stream: *mut Stream, done: *mut u32, error: *mut Error) -> Status;

    /// Waits for the stream's work.
    pub fn tenon_stream_sync(stream: *mut Stream, error: *mut Error) -> Status;

    /// Makes later work on the stream wait for the latest record of an event of the same device.
    pub fn tenon_stream_wait_event(
        stream: *mut Stream,
        event: *mut Event,
        error: *mut Error,
    ) -> Status;

    /// Gives the vendor's stream, for as long as the lease lasts, through `native-handles/1`.
    pub fn tenon_stream_native(
        stream: *mut Stream,
        native_stream: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Gives the plugin's own handle of a stream, which is what an extension's calls take.
    pub fn tenon_stream_plugin_handle(
        stream: *mut Stream,
        plugin_stream: *mut *mut c_void,
        error: *mut Error,
    ) -> Status;

    /// Makes an event, which is complete until it is first recorded. `flags` is 0 or, since 1.1,
    /// `EVENT_TIMING`, for which a plugin for 1.0 gives `UNSUPPORTED`.
    pub fn tenon_event_create(
        device: *mut Device,
        flags: u32,
        event: *mut *mut Event,
        error: *mut Error,
    ) -> Status;

    /// Destroys an event, which may still be pending.
    pub fn tenon_event_destroy(event: *mut Event, error: *mut Error) -> Status;

    /// Makes the event stand for all that is queued on the stream so far.
    pub fn tenon_event_record(event: *mut Event, stream: *mut Stream, error: *mut Error) -> Status;

    /// Sets `*done` to 1 if the event's latest record has finished, and to 0 if not. It never
    /// blocks.
    pub fn tenon_event_query(event: *mut Event, done: *mut u32, error: *mut Error) -> Status;

    /// Waits for the event's latest record.
    pub fn tenon_event_sync(event: *mut Event, error: *mut Error) -> Status;

    /// Gives the time from when the latest record of `start` finished to when that of `end` did,
    /// which is negative if `end` came first. Both are of one device. It never blocks. Since 1.1: a
    /// plugin for 1.0 gives `UNSUPPORTED`.
    ///
    /// An event that was made without `EVENT_TIMING`, or was never recorded, gives
    /// `INVALID_ARGUMENT`. Otherwise one that is still pending gives `WOULD_BLOCK`.
    pub fn tenon_event_elapsed(
        start: *mut Event,
        end: *mut Event,
        nanoseconds: *mut i64,
        error: *mut Error,
    ) -> Status;

    /// Records a program's images and entries. It needs no init and touches no plugin.
    ///
    /// The tables and names are copied; the images' bytes stay borrowed until the program is
    /// unregistered. Of several programs with an entry at one address, the earliest answers.
    pub fn tenon_program_register(
        desc: *const ProgramDesc,
        program: *mut *mut Program,
        error: *mut Error,
    ) -> Status;

    /// Forgets a program, and unloads its modules once no work can be using them. It needs no
    /// init, and waits for no kernel.
    pub fn tenon_program_unregister(program: *mut Program, error: *mut Error) -> Status;

    /// As `tenon_image_devices`, for the devices that can load any of a program's images.
    pub fn tenon_program_devices(
        program: *mut Program,
        devices: *mut *mut Device,
        capacity: u32,
        count: *mut u32,
        error: *mut Error,
    ) -> Status;

    /// Loads the image that suits the device best, unless that has been done. Using an entry does
    /// this too. Threads that race all get the same module, which the program owns: it and its
    /// kernels last until the program is unregistered or the last shutdown.
    ///
    /// `*image` receives the image's index. Either output may be null.
    pub fn tenon_program_load(
        program: *mut Program,
        device: *mut Device,
        module: *mut *mut Module,
        image: *mut u32,
        error: *mut Error,
    ) -> Status;

    /// Launches the kernel that is registered at a host address, as `tenon_launch` does. After a
    /// thread's first launch of it, this takes no lock.
    ///
    /// `NOT_FOUND` if no kernel is registered there, or the image lacks it.
    pub fn tenon_entry_launch(
        device: *mut Device,
        stream: *mut Stream,
        address: *const c_void,
        desc: *const LaunchDesc,
        error: *mut Error,
    ) -> Status;

    /// Gives the device's address of the global that is registered at a host address.
    ///
    /// `NOT_FOUND` if no global is registered there, or the image lacks it; `INVALID_IMAGE` if its
    /// size there is not the entry's.
    pub fn tenon_entry_global(
        device: *mut Device,
        address: *const c_void,
        device_address: *mut u64,
        error: *mut Error,
    ) -> Status;

    /// Subscribes to every activity. Before it returns, `callback` is told of each plugin, device,
    /// stream, module and allocation that exists already. It needs no init.
    pub fn tenon_subscribe(
        callback: ActivityFn,
        context: *mut c_void,
        subscriber: *mut *mut Subscriber,
        error: *mut Error,
    ) -> Status;

    /// Ends a subscription. After `OK`, its callback is running on no other thread.
    ///
    /// `WOULD_BLOCK` means that it is ended, but that a callback has not returned within a second.
    pub fn tenon_unsubscribe(subscriber: *mut Subscriber, error: *mut Error) -> Status;
}
