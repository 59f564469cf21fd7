//! Devices and their memory.

use core::ffi::c_char;

/// An open device, which owns its memory, modules, streams and events. Opaque to the host.
#[repr(C)]
#[derive(Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct Device {
    _opaque: [u8; 0],
}

/// A device that is neither a CPU nor a GPU. The host treats an unknown kind as this.
pub const DEVICE_OTHER: u32 = 0;
/// The host's own processors.
pub const DEVICE_CPU: u32 = 1;
/// A GPU.
pub const DEVICE_GPU: u32 = 2;

/// Modules can have global variables, which `global_find` finds (IMAGE-04).
pub const CAP_GLOBALS: u64 = 1;
/// Kernels can use the address of pinned memory, and a running kernel and the host see each
/// other's writes to it.
pub const CAP_LIVE_PINNED: u64 = 2;
/// A kernel that faults gives `DEVICE_LOST` and does not end the process (LAUNCH-06).
pub const CAP_SURVIVES_FAULT: u64 = 4;
/// Kernels can use any host pointer as an address.
pub const CAP_HOST_POINTERS: u64 = 8;
/// Copies, fills and launches take any of the device's memory, also what the application or an
/// extension has allocated from the driver. Since 1.2, but a plugin of any minor may set it.
pub const CAP_FOREIGN_RANGES: u64 = 16;

/// What a device is, and the limits that it enforces. The same for the instance's whole life.
///
/// The fields after `name` came with 1.2, and a plugin of any minor may fill them. In each, zero
/// means unknown (INFO-01).
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct DeviceInfo {
    /// In: the capacity in bytes. Out: the bytes filled.
    pub size: u32,
    /// One of `DEVICE_*`.
    pub kind: u32,
    /// `CAP_*` bits. The host ignores those that it does not know.
    pub capabilities: u64,
    /// The device's memory in bytes.
    pub memory_size: u64,
    /// The most blocks on each axis of a grid.
    pub max_grid: [u64; 3],
    /// The most threads on each axis of a grid: blocks times threads per block.
    pub max_axis_threads: [u64; 3],
    /// The most threads on each axis of a block.
    pub max_block: [u32; 3],
    /// The most threads in a block. A kernel may have a lower limit of its own.
    pub max_block_threads: u32,
    /// The most dynamic shared memory for a block, in bytes. May be 0.
    pub max_shared_size: u32,
    /// The most bytes of arguments for a kernel. At least 256.
    pub max_args_size: u32,
    /// Every allocation, of either kind, starts at a multiple of this: a power of two, at least 8.
    pub alignment: u32,
    /// How many multiprocessors or cores run blocks. At least 1.
    pub compute_units: u32,
    /// The device's UUID, or all zero if it is unknown.
    pub uuid: [u8; 16],
    /// The PCI address as in `0000:3b:00.0`, or empty if there is none. NUL-terminated.
    pub pci_address: [c_char; 32],
    /// The instruction set, such as `sm_90` or `gfx90a:xnack-`. NUL-terminated, not empty.
    pub architecture: [c_char; 64],
    /// The product's name: NUL-terminated UTF-8, not empty.
    pub name: [c_char; 256],
    /// The bytes of the largest single allocation of device memory. At most `memory_size`.
    pub max_allocation_size: u64,
    /// The ticks in a second of the constant-rate clock that kernels can read.
    pub timer_frequency: u64,
    /// How many threads run in lockstep: a warp, or a wavefront.
    pub warp_size: u32,
    /// The most threads that one compute unit holds at a time.
    pub max_resident_threads: u32,
    /// The compute units' highest clock frequency, in MHz.
    pub clock_mhz: u32,
    /// The memory's highest clock frequency, in MHz.
    pub memory_clock_mhz: u32,
    /// The vendor's PCI-SIG number, such as 0x10de.
    pub vendor_id: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
    /// The vendor's name: NUL-terminated UTF-8.
    pub vendor: [c_char; 64],
}

/// How to open a device.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct DeviceOptions {
    /// The size of this struct in bytes.
    pub size: u32,
    /// None is defined; any bit gives `UNSUPPORTED`.
    pub flags: u32,
    /// The most streams that the pool may hold (POOL-03). Zero gives `INVALID_ARGUMENT`.
    pub stream_limit: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
}

/// Memory on the device. Its address allows arithmetic; the host must not dereference it.
pub const MEMORY_DEVICE: u32 = 0;
/// Host memory that the device copies to and from quickly. Its address is a host pointer. It may
/// be ordinary memory (MEM-03).
pub const MEMORY_PINNED: u32 = 1;

/// How much device memory there is at one instant (MEM-06). Since 1.1.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct MemoryInfo {
    /// In: the capacity in bytes. Out: the bytes filled.
    pub size: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
    /// The bytes that no process is using. At most `total_size`. It is an estimate: others may
    /// allocate meanwhile, and the bytes need not be in one piece.
    pub free_size: u64,
    /// The bytes in use and free together: at least 1, and at most the device's `memory_size`.
    pub total_size: u64,
}
