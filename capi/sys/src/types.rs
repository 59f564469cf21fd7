//! The types that the runtime's C API adds to the plugin ABI's.

use core::ffi::{c_char, c_void};

use tenon_abi::{Device, Event, LaunchDesc, Module, Param, Status, Stream};

/// A file on the search path, and what the gate made of it. Its text lasts until the last
/// `tenon_shutdown`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct PluginInfo {
    /// In: the capacity in bytes. Out: the bytes filled.
    pub size: u32,
    /// The agreed major version, or 0 if the file was not accepted.
    pub abi_major: u16,
    /// The agreed minor version.
    pub abi_minor: u16,
    /// The file.
    pub path: *const c_char,
    /// The manifest's name, or empty if it could not be read.
    pub name: *const c_char,
    /// The manifest's version, or empty if it could not be read.
    pub version: *const c_char,
    /// Why the file was refused or skipped, or null if it was accepted.
    pub reason: *const c_char,
    /// The image formats that the manifest lists, separated by spaces. Since 1.2.
    pub formats: *const c_char,
}

/// The kind that `tenon_memory_find` gives for a module's global. It cannot be allocated.
pub const MEMORY_GLOBAL: u32 = 65536;
/// Memory whose address is also a host pointer. It serves for kernels, fills, and either side of a
/// copy. The host may touch it whenever no unfinished work uses that allocation. Since 1.2.
pub const MEMORY_MANAGED: u32 = 65537;
/// The kind that `tenon_memory_find` gives after `tenon_host_register`. Since 1.2.
pub const MEMORY_REGISTERED: u32 = 65538;
/// The kind that `tenon_memory_find` gives for a foreign range. Since 1.2.
pub const MEMORY_FOREIGN: u32 = 65539;

/// The registered images and entries of one program or library.
#[repr(C)]
#[derive(Debug)]
pub struct Program {
    _opaque: [u8; 0],
}

/// A device image.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// Its first byte.
    pub start: *const c_void,
    /// One past its last byte.
    pub end: *const c_void,
}

/// A kernel whose parameters the entry describes.
pub const ENTRY_KERNEL: u32 = 0;
/// A kernel whose parameters are all 8-byte values: as many as a launch passes.
pub const ENTRY_WORD_KERNEL: u32 = 1;
/// A global variable.
pub const ENTRY_GLOBAL: u32 = 2;

/// Ties a host address to a symbol of a program's images.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// What the host knows the entry by. Not null, and never dereferenced.
    pub address: *const c_void,
    /// The symbol, NUL-terminated.
    pub name: *const c_char,
    /// The bytes of a global, or of the packed arguments for `ENTRY_KERNEL`; otherwise 0.
    pub length: u64,
    /// One of `ENTRY_*`.
    pub kind: u32,
    /// For `ENTRY_KERNEL`, how many parameters there are; otherwise 0.
    pub param_count: u32,
    /// For `ENTRY_KERNEL`, the parameters. May be null when there are none.
    pub params: *const Param,
}

/// What a program or library registers.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ProgramDesc {
    /// The size of this struct in bytes.
    pub size: u32,
    /// None is defined; any bit gives `UNSUPPORTED`.
    pub flags: u32,
    /// The same code, built for different devices.
    pub images: *const Image,
    /// The entries. May be null when there are none.
    pub entries: *const Entry,
    /// How many images there are.
    pub image_count: u32,
    /// How many entries there are.
    pub entry_count: u32,
    /// `sizeof(tenon_image)`.
    pub image_stride: u32,
    /// `sizeof(tenon_entry)`.
    pub entry_stride: u32,
    /// `sizeof(tenon_param)`.
    pub param_stride: u32,
    /// Zero.
    pub reserved: u32,
}

/// A profiler's subscription.
#[repr(C)]
#[derive(Debug)]
pub struct Subscriber {
    _opaque: [u8; 0],
}

/// A plugin's life, from its init to its shutdown.
pub const ACTIVITY_PLUGIN: u32 = 1;
/// The time for which a device is open. `name` is the device's.
pub const ACTIVITY_DEVICE: u32 = 2;
/// A stream's lease.
pub const ACTIVITY_STREAM: u32 = 3;
/// The time for which a module is loaded. `length` is its image's.
pub const ACTIVITY_MODULE: u32 = 4;
/// An allocation's life: `length` bytes at `to`.
pub const ACTIVITY_MEMORY: u32 = 5;
/// A call that copies `length` bytes to the device.
pub const ACTIVITY_COPY_TO_DEVICE: u32 = 6;
/// A call that copies `length` bytes to the host.
pub const ACTIVITY_COPY_TO_HOST: u32 = 7;
/// A call that copies `length` bytes within the device.
pub const ACTIVITY_COPY_ON_DEVICE: u32 = 8;
/// A call that fills `length` bytes at `to`.
pub const ACTIVITY_FILL: u32 = 9;
/// A call that launches the kernel `name` of `module`.
pub const ACTIVITY_LAUNCH: u32 = 10;
/// A call that waits for a stream, or for an event if `stream` is null.
pub const ACTIVITY_SYNC: u32 = 11;
/// A call that copies `length` bytes from the device `peer` to `device`. Since 1.2.
pub const ACTIVITY_COPY_PEER: u32 = 12;
/// A call that queues a host function. Since 1.2.
pub const ACTIVITY_CALLBACK: u32 = 13;
/// A call that records `event` on `stream`. Since 1.2.
pub const ACTIVITY_EVENT_RECORD: u32 = 14;
/// A call that makes `stream` wait for `event`. Since 1.2.
pub const ACTIVITY_EVENT_WAIT: u32 = 15;
/// The life of a registered or foreign range: `length` bytes at `to`. Since 1.2.
pub const ACTIVITY_REGISTRATION: u32 = 16;

/// An object has been made, or a call is about to reach the plugin.
pub const PHASE_BEGIN: u32 = 1;
/// An object is ending, or a call has returned.
pub const PHASE_END: u32 = 2;
/// In place of `PHASE_BEGIN`: the object was there before the subscription.
pub const PHASE_EXISTING: u32 = 3;

/// What a subscriber is told. It lasts for the callback alone, and a field that does not apply is 0.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Activity {
    /// The size of this struct in bytes.
    pub size: u32,
    /// One of `ACTIVITY_*`. Ignore those that you do not know.
    pub kind: u32,
    /// One of `PHASE_*`.
    pub phase: u32,
    /// At the end of a call, its result.
    pub status: Status,
    /// The same at the beginning and the end, and different from that of any other of its kind
    /// on the device in between.
    pub id: u64,
    /// The time, in nanoseconds of `CLOCK_MONOTONIC`.
    pub time: u64,
    /// The plugin's name.
    pub plugin: *const c_char,
    /// The name of the plugin, device or kernel, or empty.
    pub name: *const c_char,
    /// The device.
    pub device: *mut Device,
    /// The stream; null for blocking work.
    pub stream: *mut Stream,
    /// The module.
    pub module: *mut Module,
    /// The address written.
    pub to: u64,
    /// The address read.
    pub from: u64,
    /// A number of bytes.
    pub length: u64,
    /// The launch.
    pub launch: *const LaunchDesc,
    /// The event. Since 1.2.
    pub event: *mut Event,
    /// The device that a peer copy reads. Since 1.2.
    pub peer: *mut Device,
    /// What the thread last gave to `tenon_label_set`, or empty. Since 1.2.
    pub label: *const c_char,
}

/// Told of each activity, on the thread where it happens, so possibly on several at once. No lock
/// is held: it may call the runtime.
pub type ActivityFn = Option<unsafe extern "C" fn(context: *mut c_void, activity: *const Activity)>;
