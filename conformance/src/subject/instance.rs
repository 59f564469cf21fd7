//! An instance, and the queries that need no open device.

use std::ffi::{CStr, c_char, c_void};
use std::io::{self, Write};
use std::ptr;
use std::sync::{Arc, OnceLock};

use tenon_abi::status::{BAD_DRIVER, INVALID_IMAGE, NO_DEVICE, NO_DRIVER, OK, WRONG_ARCHITECTURE};
use tenon_abi::{self as abi, DeviceInfo, PlatformInfo, Services, Status};

use super::{Call, Handle, Table, call};
use crate::check::{Checked, Skip, Stop};
use crate::kernels::{BUILT_IN, ImageSet, Part};
use crate::trace::traced;

/// Shut down when its last clone and its last device are dropped.
#[derive(Clone)]
pub(crate) struct Instance(Arc<Live>);

struct Live {
    table: Table,
    raw: Handle<abi::Instance>,
    best_images: OnceLock<Option<&'static ImageSet>>,
}

impl Table {
    /// The statuses with which `init` says that there is nothing to use.
    pub const NOTHING_TO_USE: [Status; 3] = [NO_DRIVER, NO_DEVICE, BAD_DRIVER];

    /// The services of a host that has no extensions, and logs to standard error.
    pub fn services(&self) -> Services {
        unsafe extern "C" fn log(_: *mut c_void, level: u32, message: *const c_char) {
            let levels = ["error", "warning", "info", "debug"];
            let level = levels.get((level as usize).wrapping_sub(1)).unwrap_or(&"log");
            // SAFETY: the ABI says that it is text.
            let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
            // The report shows it with whatever else the plugin printed.
            let _ = writeln!(io::stderr(), "{level}: {message}");
        }
        unsafe extern "C" fn none(_: *mut c_void, _: *const c_char) -> *const c_void {
            ptr::null()
        }
        Services {
            abi_major: self.slots.abi_major,
            abi_minor: self.slots.abi_minor,
            log: Some(log),
            get_extension: Some(none),
            ..Services::default()
        }
    }

    /// # Safety
    ///
    /// `services` is as long as it states.
    pub unsafe fn init_with(&self, services: *const Services, flags: u32) -> Call<Instance> {
        let mut raw = ptr::null_mut();
        // SAFETY: the caller vouches for `services`.
        unsafe { call!(self.init(services, flags, &mut raw)) }?;
        Ok(Instance(Arc::new(Live {
            table: self.clone(),
            raw: Handle(raw),
            best_images: OnceLock::new(),
        })))
    }

    pub fn try_init(&self, flags: u32) -> Call<Instance> {
        // SAFETY: the struct is whole.
        unsafe { self.init_with(&self.services(), flags) }
    }

    /// A new instance. Skips the check if there is no device.
    pub fn init(&self) -> Checked<Instance> {
        self.with_device(self.try_init(0))
    }

    /// Skips the check unless `init` gave an instance that has the device under test.
    pub fn with_device(&self, init: Call<Instance>) -> Checked<Instance> {
        let instance = init.map_err(|refusal| match refusal.status {
            status if Self::NOTHING_TO_USE.contains(&status) => {
                Stop::Skip(Skip::NoDevice, refusal.to_string())
            }
            _ => refusal.into(),
        })?;
        let (index, count) = (self.setup.device, instance.device_count()?);
        if index >= count {
            let why = format!("there is no device {index}: the plugin has {count}");
            return Err(Stop::Skip(Skip::NoDevice, why));
        }
        Ok(instance)
    }
}

impl Instance {
    pub fn table(&self) -> &Table {
        &self.0.table
    }

    pub fn raw(&self) -> *mut abi::Instance {
        self.0.raw.0
    }

    /// The index of the device under test.
    pub fn index(&self) -> u32 {
        self.table().setup.device
    }

    /// The table of an extension, or null.
    pub fn extension(&self, name: &CStr) -> *const c_void {
        let slot = self.table().slots.get_extension.expect("`Table::new` checks the slots of 1.0");
        let mut table = ptr::null();
        let found = &raw mut table;
        // SAFETY: the instance is live, and `found` is writable.
        unsafe {
            traced("get_extension", (self.raw(), name.as_ptr(), found), || {
                *found = slot(self.raw(), name.as_ptr());
                OK
            })
        };
        table
    }

    pub fn platform_info(&self) -> Call<PlatformInfo> {
        let (table, mut info) = (self.table(), PlatformInfo::default());
        // SAFETY: the instance is live, and the struct is whole.
        unsafe { call!(table.platform_info(self.raw(), &mut info)) }.map(|()| info)
    }

    pub fn device_count(&self) -> Call<u32> {
        let (table, mut count) = (self.table(), 0);
        // SAFETY: the instance is live.
        unsafe { call!(table.device_count(self.raw(), &mut count)) }.map(|()| count)
    }

    pub fn device_info(&self, index: u32) -> Call<DeviceInfo> {
        let (table, mut info) = (self.table(), DeviceInfo::default());
        // SAFETY: the instance is live, and the struct is whole.
        unsafe { call!(table.device_info(self.raw(), index, &mut info)) }.map(|()| info)
    }

    /// Gives the image's rank. An empty image is passed as null.
    pub fn image_check(&self, index: u32, image: &[u8]) -> Call<u32> {
        let (table, mut rank) = (self.table(), 0);
        let start = if image.is_empty() { ptr::null() } else { image.as_ptr().cast() };
        // SAFETY: the instance is live, and the image has this length.
        unsafe { call!(table.image_check(self.raw(), index, start, image.len() as u64, &mut rank)) }
            .map(|()| rank)
    }

    /// Those of the kit's own images that suit the device under test best.
    pub fn best_images(&self) -> Option<&'static ImageSet> {
        let rank = |set: &ImageSet| self.image_check(self.index(), set.image(Part::Main)).ok();
        let ranked = BUILT_IN.iter().filter_map(|set| Some((rank(set)?, set)));
        *self.0.best_images.get_or_init(|| ranked.max_by_key(|&(rank, _)| rank).map(|(_, set)| set))
    }

    /// One of the kit's images for the device under test. Skips the check if there is none.
    pub fn image(&self, part: Part) -> Checked<&[u8]> {
        let (image, why) = match self.table().setup.kernels.as_slice() {
            [] => (self.best_images().map(|set| set.image(part)), "the device takes none of ours"),
            supplied => (part.among(supplied), "it is not among those given"),
        };
        let missing = |why: &str| no_image(part, why);
        let image = image.ok_or_else(|| missing(why))?;
        // A wrong file on the command line is no fault of the plugin's.
        if !self.table().setup.kernels.is_empty()
            && let Err(refusal) = self.image_check(self.index(), image)
            && matches!(refusal.status, INVALID_IMAGE | WRONG_ARCHITECTURE)
        {
            let kind = tenon_formats::image::describe(image);
            let why =
                format!("the one given is {kind}, and the device does not take it ({refusal})");
            return Err(missing(&why));
        }
        Ok(image)
    }
}

pub(super) fn no_image(part: Part, why: &str) -> Stop {
    let advice = "build it from `tenon kernels` and pass it with --kernels";
    Stop::Skip(Skip::NoKernels, format!("no image of {}, as {why}; {advice}", part.source()))
}

impl Drop for Live {
    fn drop(&mut self) {
        let table = &self.table;
        // SAFETY: each device holds its instance, so all are closed.
        table.notes.released(unsafe { call!(table.shutdown(self.raw.0)) });
    }
}
