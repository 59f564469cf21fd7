//! Modules, kernels and launches.

use std::ffi::CStr;
use std::{fmt, ptr};

use tenon_abi::{self as abi, KernelDesc, KernelInfo, LaunchDesc, Param};

use super::{Call, Device, Handle, Queue, call};
use crate::check::Checked;
use crate::kernels::Part;
use crate::kernels::calls::Invocation;

/// Unloaded when dropped, which must be after its kernels.
pub(crate) struct Module<'d> {
    device: &'d Device,
    raw: Handle<abi::Module>,
}

/// Closed when dropped.
pub(crate) struct Kernel<'d> {
    device: &'d Device,
    raw: Handle<abi::Kernel>,
}

/// The geometry of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub grid: [u64; 3],
    pub block: [u32; 3],
    pub shared: u32,
}

impl Shape {
    /// One thread.
    pub const ONE: Self = Self { grid: [1; 3], block: [1; 3], shared: 0 };

    /// The launch of this shape with these packed arguments, which it borrows.
    pub fn desc(self, args: &[u8]) -> LaunchDesc {
        LaunchDesc {
            grid: self.grid,
            block: self.block,
            shared_size: self.shared,
            args: if args.is_empty() { ptr::null() } else { args.as_ptr().cast() },
            args_size: args.len() as u32,
            ..LaunchDesc::default()
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { grid: [gx, gy, gz], block: [bx, by, bz], shared } = self;
        write!(f, "a grid of {gx}x{gy}x{gz} blocks of {bx}x{by}x{bz} threads")?;
        if *shared == 0 { Ok(()) } else { write!(f, " with {shared} bytes of shared memory") }
    }
}

impl Invocation {
    /// The description of its kernel, which borrows it.
    pub fn desc(&self) -> KernelDesc {
        KernelDesc {
            name: self.name.as_ptr(),
            params: if self.params.is_empty() { ptr::null() } else { self.params.as_ptr() },
            param_count: self.params.len() as u32,
            param_stride: size_of::<Param>() as u32,
            args_size: self.args.len() as u32,
            ..KernelDesc::default()
        }
    }
}

impl Device {
    pub fn load_with(&self, image: &[u8], flags: u32) -> Call<Module<'_>> {
        let (table, mut raw) = (self.table(), ptr::null_mut());
        let (start, length) = (image.as_ptr().cast(), image.len() as u64);
        // SAFETY: the device is open, and the image has this length.
        unsafe { call!(table.module_load(self.raw(), start, length, flags, &mut raw)) }?;
        Ok(Module { device: self, raw: Handle(raw) })
    }

    /// Loads one of the kit's images. Skips the check if there is none for this device.
    pub fn load(&self, part: Part) -> Checked<Module<'_>> {
        Ok(self.load_with(self.instance().image(part)?, 0)?)
    }

    /// The largest shape within `wanted` that the device's limits allow.
    pub fn fit(&self, wanted: Shape) -> Shape {
        let (info, mut shape) = (&self.info, wanted);
        let mut threads = info.max_block_threads.max(1);
        for axis in 0..3 {
            let axis_threads = info.max_axis_threads[axis];
            let most = info.max_block[axis].min(axis_threads.try_into().unwrap_or(u32::MAX));
            shape.block[axis] = wanted.block[axis].min(most).clamp(1, threads);
            threads /= shape.block[axis];
            let most = info.max_grid[axis].min(axis_threads / u64::from(shape.block[axis]));
            shape.grid[axis] = wanted.grid[axis].min(most).max(1);
        }
        Shape { shared: wanted.shared.min(info.max_shared_size), ..shape }
    }
}

impl<'d> Module<'d> {
    /// Opens the kernel that `invocation` names, for any arguments of the same layout.
    pub fn kernel(&self, invocation: &Invocation) -> Call<Kernel<'d>> {
        // SAFETY: the description is whole, and `invocation` outlives the call.
        unsafe { self.kernel_with(&invocation.desc()) }
    }

    /// # Safety
    ///
    /// `desc` is as long as it states, and its pointers are good.
    pub unsafe fn kernel_with(&self, desc: *const KernelDesc) -> Call<Kernel<'d>> {
        let (table, mut raw) = (self.device.table(), ptr::null_mut());
        // SAFETY: the handles are live, and the caller vouches for `desc`.
        unsafe { call!(table.kernel_open(self.device.raw(), self.raw.0, desc, &mut raw)) }?;
        Ok(Kernel { device: self.device, raw: Handle(raw) })
    }

    /// Opens a kernel, runs it as a blocking call, and closes it.
    pub fn run(&self, shape: Shape, invocation: &Invocation) -> Call {
        self.device.blocking().launch(&self.kernel(invocation)?, shape, &invocation.args)
    }

    /// Gives a global's address and length.
    pub fn global(&self, name: &CStr) -> Call<(u64, u64)> {
        let (table, device) = (self.device.table(), self.device.raw());
        let (name, mut address, mut length) = (name.as_ptr(), 0, 0);
        // SAFETY: the handles are live.
        unsafe { call!(table.global_find(device, self.raw.0, name, &mut address, &mut length)) }?;
        Ok((address, length))
    }
}

impl Kernel<'_> {
    pub fn info(&self, shared_size: u32) -> Call<KernelInfo> {
        let mut info = KernelInfo::default();
        // SAFETY: the struct is whole.
        unsafe { self.info_with(shared_size, &mut info) }.map(|()| info)
    }

    /// # Safety
    ///
    /// `info` is as long as it states.
    pub unsafe fn info_with(&self, shared_size: u32, info: *mut KernelInfo) -> Call {
        let table = self.device.table();
        // SAFETY: the handles are live, and the caller vouches for `info`.
        unsafe { call!(table.kernel_info(self.device.raw(), self.raw.0, shared_size, info)) }
    }
}

impl Queue<'_> {
    pub fn launch(&self, kernel: &Kernel, shape: Shape, args: &[u8]) -> Call {
        // SAFETY: the description is whole, and `args` outlives the call.
        unsafe { self.launch_with(kernel, &shape.desc(args)) }
    }

    /// # Safety
    ///
    /// `desc` is as long as it states, and its pointer is good.
    pub unsafe fn launch_with(&self, kernel: &Kernel, desc: *const LaunchDesc) -> Call {
        let table = self.device.table();
        // SAFETY: the handles are live, and the caller vouches for `desc`.
        unsafe { call!(table.launch(self.device.raw(), self.raw(), kernel.raw.0, desc)) }
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        let device = self.device;
        // SAFETY: this is the module's last use.
        device.free(|table| unsafe { call!(table.module_unload(device.raw(), self.raw.0)) });
    }
}

impl Drop for Kernel<'_> {
    fn drop(&mut self) {
        let device = self.device;
        // SAFETY: this is the kernel's last use.
        device.free(|table| unsafe { call!(table.kernel_close(device.raw(), self.raw.0)) });
    }
}
