//! Devices: described when their platform starts, opened at first use, closed with the platform.

use std::ffi::{CStr, c_void};
use std::ptr;

use tenon_abi::native::{NATIVE_HANDLES, NativeHandles};
use tenon_abi::{self as abi, DeviceInfo, DeviceOptions, Growable, PlatformInfo, PoolStats};

use super::call::{Call, ask_device};
use super::handles::{Handle, Kind};
use super::idle::Probes;
use super::instance::{Instance, ask};
use super::lifecycle::Race;
use super::log::log;
use super::module::Modules;
use super::ranges::Ranges;
use super::registry::Loads;
use super::sync::{Arc, Mutex};
use super::thread::Thread;
use super::tools::{self, Activity, ActivityKind};
use super::{Text, replay};
use crate::Result;
use crate::error::error;

const DEFAULT_STREAM_LIMIT: u32 = 32;

/// What is known of a device without opening it.
pub struct Description {
    pub plugin: Arc<Text>,
    pub index: u32,
    pub info: DeviceInfo,
    pub platform: PlatformInfo,
    pub name: Text,
    pub architecture: Text,
    pub driver: Text,
}

pub(super) struct Device {
    pub instance: Arc<Instance>,
    pub opened: Race<Opened>,
    /// Set before any other thread can see the device.
    pub own_handle: Race<Handle>,
    pub about: Arc<Description>,
}

pub(super) struct Opened {
    pub raw: *mut abi::Device,
    pub options: DeviceOptions,
    pub probes: Probes,
    pub ranges: Ranges,
    pub modules: Mutex<Modules>,
    pub loads: Mutex<Loads>,
}

// SAFETY: the ABI lets any thread use a device and its objects.
unsafe impl Send for Opened {}
// SAFETY: as for `Send`.
unsafe impl Sync for Opened {}

impl Device {
    pub fn describe(
        instance: &Arc<Instance>,
        thread: &Thread,
        index: u32,
        mut platform: PlatformInfo,
    ) -> Result<Self> {
        let mut info = DeviceInfo::default();
        // SAFETY: the instance is live, and `info` states its size.
        unsafe { ask!(instance, thread, device_info(instance.raw, index, &mut info)) }?;
        if !info.alignment.is_power_of_two() {
            return Err(instance.lied("device_info", format!("the alignment {}", info.alignment)));
        }
        info.size = size_of::<DeviceInfo>() as u32;
        platform.size = size_of::<PlatformInfo>() as u32;
        Text::mend(&mut info.pci_address);
        let about = Arc::new(Description {
            plugin: Arc::clone(&instance.name),
            index,
            name: Text::mend(&mut info.name),
            architecture: Text::mend(&mut info.architecture),
            driver: Text::mend(&mut platform.driver),
            info,
            platform,
        });
        Ok(Self {
            instance: Arc::clone(instance),
            opened: Race::new(),
            own_handle: Race::new(),
            about,
        })
    }

    pub fn handle(&self) -> Handle {
        self.own_handle.get().copied().unwrap_or_default()
    }

    #[inline(always)]
    pub fn takes_host_pointers(&self) -> bool {
        self.about.info.capabilities & abi::CAP_HOST_POINTERS != 0
    }

    pub fn default_options() -> DeviceOptions {
        DeviceOptions { stream_limit: DEFAULT_STREAM_LIMIT, ..Default::default() }
    }

    /// Opens the device, and gives that or whatever another thread opened first.
    #[cold]
    pub fn open(&self, thread: &Thread, options: &DeviceOptions) -> Result<&Opened> {
        let (instance, index) = (&self.instance, self.about.index);
        let mut raw = ptr::null_mut();
        // SAFETY: the instance is live, and the index is below its count.
        unsafe { ask!(instance, thread, device_open(instance.raw, index, options, &mut raw)) }?;
        if raw.is_null() {
            return Err(instance.lied("device_open", "a null device"));
        }
        let (opened, lost) = self.opened.offer(Opened {
            raw,
            options: *options,
            probes: Probes::default(),
            ranges: Ranges::new(),
            modules: Mutex::default(),
            loads: Mutex::default(),
        });
        match lost {
            Some(lost) => self.close_raw(thread, &lost),
            None => tools::began(|| self.activity_of_its_own()),
        }
        Ok(opened)
    }

    /// Closes the device, if it is open. No call may be using it, now or later.
    pub fn close(&self, thread: &Thread) {
        if let Some(opened) = self.opened.get() {
            replay::end_objects(self, opened);
            self.close_raw(thread, opened);
            tools::ended(|| self.activity_of_its_own());
        }
    }

    fn close_raw(&self, thread: &Thread, opened: &Opened) {
        // SAFETY: the device is open, and no other call is using it.
        if let Err(error) = unsafe { ask!(self.instance, thread, device_close(opened.raw)) } {
            log!(LOG_ERROR, "{error}");
        }
    }

    pub fn activity(&self, kind: ActivityKind) -> Activity<'_> {
        Activity { device: self.handle(), ..Activity::new(kind, &self.instance.name) }
    }

    pub fn activity_of_its_own(&self) -> Activity<'_> {
        let name = Some(&self.about.name);
        Activity { id: self.handle().0, name, ..self.activity(ActivityKind::Device) }
    }
}

pub fn describe(device: Handle) -> Result<Arc<Description>> {
    Ok(Arc::clone(&Call::begin(device, Kind::Device)?.device().about))
}

/// Opens a device now. Without options, however it is open already will do.
pub fn open(device: Handle, options: Option<&DeviceOptions>) -> Result<()> {
    let call = Call::begin(device, Kind::Device)?;
    let Some(wanted) = options else { return call.opened().map(drop) };
    let device = call.device();
    let DeviceOptions { flags, stream_limit, .. } =
        device.opened.get().map_or_else(|| device.open(call.thread, wanted), Ok)?.options;
    if (flags, stream_limit) != (wanted.flags, wanted.stream_limit) {
        return Err(error!(
            INVALID_ARGUMENT,
            "the device is open already, with a limit of {stream_limit} streams and flags {flags:#x}"
        ));
    }
    Ok(())
}

/// The rank of an image that the device could load.
pub fn check_image(device: Handle, image: &[u8]) -> Result<u32> {
    let call = Call::begin(device, Kind::Device)?;
    let (instance, index) = (&call.device().instance, call.device().about.index);
    let (bytes, length, mut rank) = (image.as_ptr().cast(), image.len() as u64, 0);
    // SAFETY: the instance is live, and the image is readable.
    unsafe {
        ask!(instance, call.thread, image_check(instance.raw, index, bytes, length, &mut rank))
    }?;
    Ok(rank)
}

pub fn pool_stats(device: Handle) -> Result<PoolStats> {
    let call = Call::begin(device, Kind::Device)?;
    let (opened, mut stats) = (call.opened()?, PoolStats::default());
    // SAFETY: the device is open, and `stats` states its size.
    unsafe { ask_device!(call, opened, pool_stats(&mut stats)) }?;
    Ok(PoolStats { size: size_of::<PoolStats>() as u32, ..stats })
}

/// An extension's table, and the plugin's own handle of the device.
pub fn extension(device: Handle, name: &CStr) -> Result<(*const c_void, *mut abi::Device)> {
    let call = Call::begin(device, Kind::Device)?;
    Ok((call.device().instance.extension(name)?, call.opened()?.raw))
}

pub(super) fn native_table(instance: &Instance) -> Result<NativeHandles> {
    // SAFETY: the extension of this name has a table of this type.
    unsafe { NativeHandles::read_from(instance.extension(NATIVE_HANDLES)?.cast()) }
        .ok_or_else(|| instance.lied("get_extension", "a table that is too short"))
}

/// The vendor's API, device and context.
pub fn native(device: Handle) -> Result<(u32, u64, u64)> {
    let call = Call::begin(device, Kind::Device)?;
    let instance = &call.device().instance;
    let table = native_table(instance)?;
    let slot = table.device_handles.ok_or_else(|| instance.lacks("device_handles"))?;
    let (raw, mut device, mut context) = (call.opened()?.raw, 0, 0);
    instance.check(call.thread, "device_handles", |error| {
        // SAFETY: the device is open, and the outputs are writable.
        unsafe { slot(raw, &mut device, &mut context, error) }
    })?;
    Ok((table.api, device, context))
}
