//! Modules, kernels and launches.

use core::ffi::{c_char, c_void};

/// An image loaded on a device, with its own globals. Opaque to the host.
#[repr(C)]
#[derive(Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct Module {
    _opaque: [u8; 0],
}

/// A module's kernel, opened with a description of its parameters. Opaque to the host.
#[repr(C)]
#[derive(Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct Kernel {
    _opaque: [u8; 0],
}

/// A parameter whose bytes are passed as they are.
pub const PARAM_VALUE: u32 = 0;
/// An 8-byte address: 0, or within or just past an allocation or a global; with
/// `CAP_HOST_POINTERS`, any pointer. A host describes a parameter that it knows to be an address
/// as this kind. A kernel may also follow an address that it finds in a struct or in memory, so a
/// plugin whose driver must be told of those declares all of the device's allocations.
pub const PARAM_POINTER: u32 = 1;
/// The block's dynamic shared memory, for targets that pass it as a parameter; the others ignore
/// it. It takes no bytes, so its `offset` and `length` are 0. A kernel has at most one.
pub const PARAM_SHARED: u32 = 2;

/// One parameter of a kernel, and where it lies in the packed arguments.
///
/// It has no `size` of its own: it stands in an array, whose stride tells how far it has grown.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct Param {
    /// One of `PARAM_*`; any other gives `UNSUPPORTED`.
    pub kind: u32,
    /// Where the argument starts, in bytes: as in a C struct of the kernel's parameters.
    pub offset: u32,
    /// The bytes that the argument takes.
    pub length: u32,
}

/// Makes `kernel_open` take the parameters from the image, so that the host can pass the arguments
/// as one block of bytes whose layout it does not know (KERNEL-04). `param_count` and `args_size`
/// are then 0. An image that does not tell the layout gives `UNSUPPORTED`. Since 1.2.
pub const KERNEL_PACKED_ARGS: u32 = 1;

/// Names a kernel and describes its parameters.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct KernelDesc {
    /// The size of this struct in bytes.
    pub size: u32,
    /// 0 or `KERNEL_PACKED_ARGS`; any other bit gives `UNSUPPORTED`.
    pub flags: u32,
    /// The kernel's symbol, NUL-terminated.
    pub name: *const c_char,
    /// The parameters in the kernel's order. Their bytes ascend and do not overlap. May be null
    /// when there are none.
    pub params: *const Param,
    /// How many parameters there are.
    pub param_count: u32,
    /// The bytes from one parameter to the next: a multiple of 4, and at least 12.
    pub param_stride: u32,
    /// The size of the packed arguments. It may include padding after the last parameter, which
    /// the plugin leaves out if its driver demands that.
    pub args_size: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
}

/// A kernel's own limits (KERNEL-01), which are the same for as long as it is open, and a block size
/// that suits it (KERNEL-02). Since 1.1.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct KernelInfo {
    /// In: the capacity in bytes. Out: the bytes filled.
    pub size: u32,
    /// The most threads in a block of this kernel: at least 1, and at most the device's limit.
    pub max_block_threads: u32,
    /// The most dynamic shared memory for a block of this kernel, in bytes: at most the device's
    /// limit. May be 0.
    pub max_shared_size: u32,
    /// The threads in a block that should keep the device busiest. A block of this many along axis
    /// 0 is within every limit. For a kernel with a `required_block`, it is that block's threads.
    pub suggested_block_threads: u32,
    /// The threads on each axis of the one block with which the kernel can be launched (KERNEL-03).
    /// All zero if there is no such demand, or it is unknown. Since 1.2, but a plugin of 1.1 may
    /// fill it.
    pub required_block: [u32; 3],
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
}

/// The shape and the arguments of one launch.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "unstable-layouts", derive(abi_stable::StableAbi))]
pub struct LaunchDesc {
    /// The size of this struct in bytes.
    pub size: u32,
    /// None is defined; any bit gives `UNSUPPORTED`.
    pub flags: u32,
    /// The blocks on each axis; 1 on an unused axis. The grid has fewer than 2^64 threads in all.
    pub grid: [u64; 3],
    /// The threads on each axis of a block; 1 on an unused axis.
    pub block: [u32; 3],
    /// The dynamic shared memory for each block, in bytes.
    pub shared_size: u32,
    /// The packed arguments, at any alignment. May be null when `args_size` is 0.
    pub args: *const c_void,
    /// The bytes at `args`: the `args_size` that the kernel was opened with. With
    /// `KERNEL_PACKED_ARGS`, any size from the end of its last parameter up to `max_args_size`.
    pub args_size: u32,
    /// Zero.
    #[doc(hidden)]
    pub reserved: u32,
}
