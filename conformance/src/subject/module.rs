//! Modules, kernels and launches.

use std::ffi::CStr;
use std::{fmt, ptr};

use tenon_abi::status::NOT_FOUND;
use tenon_abi::{self as abi, KernelDesc, KernelInfo, LaunchDesc, Param};

use super::instance::no_image;
use super::{Call, Device, Handle, Queue, call};
use crate::check::Checked;
use crate::kernels::calls::Invocation;
use crate::kernels::{Part, mentions};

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
        Ok(self.load_with(self.image(part)?, 0)?)
    }

    /// One of the kit's images. Skips the check if there is none for this device, or if the one
    /// that was supplied lacks a kernel, which is no fault of the plugin's.
    pub fn image(&self, part: Part) -> Checked<&[u8]> {
        let image = self.instance().image(part)?;
        let has_its_kernels = || {
            let mut unmentioned = part.required();
            unmentioned.retain(|call| !mentions(image, call.name.as_bytes()));
            if unmentioned.is_empty() {
                return Ok(());
            }
            // Its format may hide names, so only the plugin can tell.
            let module = self.load_with(image, 0)?;
            let is_missing = |call: &&Invocation| {
                module.kernel(call).is_err_and(|refusal| refusal.status == NOT_FOUND)
            };
            unmentioned.iter().find(is_missing).map_or(Ok(()), |call| {
                Err(no_image(part, &format!("the one given has no kernel {:?}", call.name)))
            })
        };
        self.table().notes.images[part as usize].get_or_init(has_its_kernels).clone()?;
        Ok(image)
    }

    /// Turns `NOT_FOUND` for an optional name into `None`, if the image is one that was supplied,
    /// and may be from older sources.
    pub fn if_in_image<T>(&self, part: Part, name: &CStr, found: Call<T>) -> Checked<Option<T>> {
        match found {
            Err(refusal)
                if refusal.status == NOT_FOUND
                    && !mentions(self.instance().image(part)?, name.to_bytes()) =>
            {
                let (source, name) = (part.source(), name.to_string_lossy());
                self.table().best_effort(format!("the --kernels image of {source} has no {name}"));
                Ok(None)
            }
            found => Ok(Some(found?)),
        }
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

    /// Opens an optional kernel of the main image. Without it, the check is a best effort.
    pub fn optional_kernel(&self, invocation: &Invocation) -> Checked<Option<Kernel<'d>>> {
        self.device.if_in_image(Part::Main, &invocation.name, self.kernel(invocation))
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
