//! Modules, their globals and kernels, and the shape of a launch.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::sync::Arc;

use tenon_abi::{KernelInfo, LaunchDesc};

use crate::device::c_name;
use crate::engine::module::{self, Signature};
use crate::engine::{Handle, launch};
use crate::{Args, Device, Params, Plain, Program, Result, Slice};

/// An image loaded on a device, with its own globals. It is unloaded when its last clone and its
/// last kernel have been dropped.
#[derive(Clone, Debug)]
pub struct Module(Arc<Loaded>);

#[derive(Debug)]
struct Loaded {
    handle: Handle,
    /// The program that owns the module, if the registry loaded it.
    program: Option<Program>,
    device: Device,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if self.program.is_none() {
            // SAFETY: work borrows what it uses until it has finished.
            drop(unsafe { module::unload(self.handle) });
        }
    }
}

impl Module {
    /// # Safety
    ///
    /// As for [`Device::load`].
    pub(crate) unsafe fn load(device: &Device, image: &[u8]) -> Result<Self> {
        // SAFETY: the caller vouches for the image.
        Ok(Self::new(device, unsafe { module::load(device.handle, image, 0) }?, None))
    }

    pub(crate) fn new(device: &Device, handle: Handle, program: Option<Program>) -> Self {
        Self(Arc::new(Loaded { handle, program, device: device.clone() }))
    }

    /// Opens a kernel whose parameters are the tuple `P`, such as `(f32, Ptr<f32>, u64)`.
    pub fn kernel<P: Params>(&self, name: &str) -> Result<Kernel<P>> {
        self.open(&c_name(name)?)
    }

    pub(crate) fn open<P: Params>(&self, name: &CStr) -> Result<Kernel<P>> {
        let (params, args_size) = P::describe();
        let signature = Signature { params: &params, args_size };
        let handle = module::open_kernel(self.0.handle, name, signature, P::FLAGS)?;
        Ok(Kernel { handle, _module: self.clone(), params: PhantomData })
    }

    /// A view of a global variable, as however many `T`s it holds.
    ///
    /// # Safety
    ///
    /// The view is written only if the variable is not constant, and only with values that the
    /// image's own code can take: it may be a pointer that a destructor follows.
    pub unsafe fn global<T: Plain>(&self, name: &str) -> Result<Slice<'_, T>> {
        Slice::of_global(&self.0.device, module::find_global(self.0.handle, &c_name(name)?)?)
    }
}

/// The blocks and threads of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {
    /// The blocks on each axis.
    pub grid: [u64; 3],
    /// The threads on each axis of a block.
    pub block: [u32; 3],
    /// The dynamic shared memory for each block, in bytes.
    pub shared_size: u32,
}

impl Shape {
    /// A grid of blocks, with no shared memory. An unused axis is 1.
    pub const fn new(grid: [u64; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared_size: 0 }
    }

    /// The fewest blocks of `block` threads, along one axis, that have at least `threads` in all.
    pub const fn covering(threads: u64, block: u32) -> Self {
        let blocks = if block == 0 { 0 } else { threads.div_ceil(block as u64) };
        Self::new([blocks, 1, 1], [block, 1, 1])
    }

    /// The same, with `size` bytes of dynamic shared memory for each block.
    pub const fn with_shared(self, size: u32) -> Self {
        Self { shared_size: size, ..self }
    }
}

/// A module's kernel, whose parameters are the tuple `P`.
#[derive(Debug)]
pub struct Kernel<P> {
    handle: Handle,
    _module: Module,
    params: PhantomData<fn(P)>,
}

impl<P: Params> Kernel<P> {
    /// Its own limits, and the block size that suits it when each block has `shared_size` bytes of
    /// dynamic shared memory. A size past its limit gives `INVALID_ARGUMENT`, and a plugin for ABI
    /// 1.0 `UNSUPPORTED`.
    pub fn info(&self, shared_size: u32) -> Result<KernelInfo> {
        module::describe_kernel(self.handle, shared_size)
    }

    /// Runs the kernel, and returns when it has finished.
    ///
    /// # Safety
    ///
    /// The kernel is native code. It really has the parameters `P`, and with this shape and these
    /// arguments it touches only the memory that they, or its module's globals, hold.
    #[inline]
    pub unsafe fn launch(&self, shape: Shape, args: impl Args<P>) -> Result<()> {
        // SAFETY: the work is blocking, and the caller vouches for the kernel.
        unsafe { self.launch_on(Handle::NULL, shape, args) }
    }

    /// # Safety
    ///
    /// As for `launch`, and `self` and the arguments stay borrowed until the work has finished.
    #[inline]
    pub(crate) unsafe fn launch_on(
        &self,
        stream: Handle,
        shape: Shape,
        args: impl Args<P>,
    ) -> Result<()> {
        let Shape { grid, block, shared_size } = shape;
        args.packed(|bytes| {
            let (args, args_size) =
                (bytes.as_ptr().cast(), bytes.len().try_into().unwrap_or(u32::MAX));
            let desc =
                LaunchDesc { grid, block, shared_size, args, args_size, ..Default::default() };
            // SAFETY: the arguments are readable, and the caller vouches for the rest.
            unsafe { launch::launch(self.handle, stream, &desc) }
        })
    }
}

impl<P> Drop for Kernel<P> {
    fn drop(&mut self) {
        // SAFETY: work borrows what it uses until it has finished.
        drop(unsafe { module::close_kernel(self.handle) });
    }
}
