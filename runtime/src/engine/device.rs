//! Devices: described when their platform starts, opened at first use, closed with the platform.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use once_cell::race::OnceBox;
use tenon_abi::extension::DeviceLimits;
use tenon_abi::native::{NATIVE_HANDLES, NativeHandles};
use tenon_abi::{
    self as abi, DeviceInfo, DeviceOptions, Growable, PlatformInfo, PoolStats, status,
};

use super::call::{Call, call_device};
use super::handles::{Handle, Kind};
use super::instance::{Instance, call_slot};
use super::log::log;
use super::memory::Aliases;
use super::memory::ranges::Ranges;
use super::module::Modules;
use super::registry::Loads;
use super::single_flight::{FallibleFlight, publish};
use super::stream::callback::Callbacks;
use super::stream::idle::Probes;
use super::sync::{Arc, Mutex, light_fence};
use super::thread::{self, Thread};
use super::tools::{self, Activity, ActivityKind, replay};
use super::{Text, heap};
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
    pub vendor: Text,
    pub driver: Text,
}

pub(super) struct Device {
    pub instance: Arc<Instance>,
    pub open: OnceBox<OpenDevice>,
    pub about: Arc<Description>,
    pub driverless: bool,
    /// By the flags and the stream limit.
    opening: FallibleFlight<(u32, u32)>,
    /// Set before any other thread can see the device.
    handle: AtomicU64,
}

/// The plugin's device, and the runtime's records of what is on it.
pub(super) struct OpenDevice {
    pub raw: *mut abi::Device,
    pub options: DeviceOptions,
    pub ranges: Ranges,
    /// Also held while a range that the plugin did not allocate is checked for overlap and added.
    pub aliases: Mutex<Aliases>,
    pub modules: Mutex<Modules>,
    /// How many of `modules` wait to be unloaded.
    pub retired_modules: AtomicUsize,
    pub loads: Mutex<Loads>,
    pub callbacks: Mutex<Callbacks>,
    pub probes: Probes,
    /// Whether a stream has ever been released with pending work.
    pub released_busy_stream: AtomicBool,
}

// SAFETY: the ABI lets any thread use a device and its objects.
unsafe impl Send for OpenDevice {}
// SAFETY: as for `Send`.
unsafe impl Sync for OpenDevice {}

impl Device {
    pub fn describe(
        instance: &Arc<Instance>,
        thread: &Thread,
        index: u32,
        mut platform: PlatformInfo,
    ) -> Result<Self> {
        let mut info = DeviceInfo::default();
        // SAFETY: the instance is live, and `info` states its size.
        unsafe { call_slot!(instance, thread, device_info(instance.raw, index, &raw mut info)) }?;
        if !info.alignment.is_power_of_two() {
            return Err(instance
                .invalid_output("device_info", format_args!("the alignment {}", info.alignment)));
        }
        info.size = size_of::<DeviceInfo>() as u32;
        platform.size = size_of::<PlatformInfo>() as u32;
        Text::sanitize(&mut info.pci_address);
        let about = Arc::new(Description {
            plugin: Arc::clone(&instance.name),
            index,
            name: Text::sanitize(&mut info.name),
            architecture: Text::sanitize(&mut info.architecture),
            vendor: Text::sanitize(&mut info.vendor),
            driver: Text::sanitize(&mut platform.driver),
            info,
            platform,
        });
        Ok(Self {
            instance: Arc::clone(instance),
            open: OnceBox::new(),
            about,
            driverless: platform.flags & abi::PLATFORM_DRIVERLESS != 0,
            opening: FallibleFlight::default(),
            handle: AtomicU64::new(0),
        })
    }

    pub fn handle(&self) -> Handle {
        Handle(self.handle.load(Ordering::Relaxed))
    }

    pub fn set_handle(&self, handle: Handle) {
        self.handle.store(handle.0, Ordering::Relaxed);
    }

    #[inline(always)]
    pub fn has_capability(&self, capability: u64) -> bool {
        self.about.info.capabilities & capability != 0
    }

    #[inline(always)]
    pub fn takes_host_pointers(&self) -> bool {
        self.has_capability(abi::CAP_HOST_POINTERS)
    }

    pub fn default_options() -> DeviceOptions {
        DeviceOptions { stream_limit: DEFAULT_STREAM_LIMIT, ..Default::default() }
    }

    /// Opens the device, unless it is open already with whatever options.
    #[cold]
    pub fn open_with(&self, thread: &Thread, options: &DeviceOptions) -> Result<&OpenDevice> {
        let key = (options.flags, options.stream_limit);
        self.opening.run(key, || self.open.get(), || self.open_and_publish(thread, options))
    }

    fn open_and_publish(&self, thread: &Thread, options: &DeviceOptions) -> Result<&OpenDevice> {
        let (instance, index, mut raw) = (&self.instance, self.about.index, ptr::null_mut());
        let given = ptr::from_ref(options);
        // SAFETY: the instance is live, and the index is below its count.
        unsafe {
            call_slot!(instance, thread, device_open(instance.raw, index, given, &raw mut raw))
        }?;
        if raw.is_null() {
            return Err(instance.invalid_output("device_open", "a null device"));
        }
        heap::require(heap::START_UP).inspect_err(|_| drop(self.close_raw(raw)))?;
        let ours = OpenDevice {
            raw,
            options: *options,
            ranges: Ranges::new(),
            aliases: Mutex::default(),
            modules: Mutex::default(),
            retired_modules: AtomicUsize::new(0),
            loads: Mutex::default(),
            callbacks: Mutex::default(),
            probes: Probes::default(),
            released_busy_stream: AtomicBool::new(false),
        };
        let (open, lost) = publish(&self.open, ours);
        // Pairs with the fence in `replay::existing`, so that a new subscriber cannot miss the device.
        light_fence();
        match lost {
            Some(lost) => drop(self.close_raw(lost.raw)),
            None => tools::began(|| self.own_activity()),
        }
        Ok(open)
    }

    /// Closes the device, if it is open. No call may be using it, now or later.
    pub fn close(&self) -> Result<()> {
        let Some(open) = self.open.get() else { return Ok(()) };
        replay::end_objects(self, open);
        let result = self.close_raw(open.raw);
        tools::ended(|| self.own_activity());
        result
    }

    /// A failure means that work may still be running. None is on a lost device.
    fn close_raw(&self, raw: *mut abi::Device) -> Result<()> {
        // SAFETY: the device is open, and no other call is using it.
        let result = unsafe { call_slot!(self.instance, thread::current(), device_close(raw)) };
        result.or_else(|error| {
            log!(LOG_ERROR, "{error}");
            if error.status() == status::WOULD_BLOCK {
                self.instance.history.abandoned_work.store(true, Ordering::Relaxed);
            }
            if error.status() == status::DEVICE_LOST { Ok(()) } else { Err(error) }
        })
    }

    /// An activity on this device.
    pub fn activity(&self, kind: ActivityKind) -> Activity<'_> {
        let (device, device_index) = (self.handle(), self.about.index);
        Activity { device, device_index, ..Activity::new(kind, &self.instance.name) }
    }

    /// The activity that is the device's being open.
    pub fn own_activity(&self) -> Activity<'_> {
        let name = Some(&self.about.name);
        Activity { id: self.handle().0, name, ..self.activity(ActivityKind::Device) }
    }
}

pub fn describe(device: Handle) -> Result<Arc<Description>> {
    Ok(Arc::clone(&Call::begin(device, Kind::Device)?.device().about))
}

/// Opens a device now. Without options, it succeeds however the device was opened before.
pub fn open(device: Handle, options: Option<&DeviceOptions>) -> Result<()> {
    let call = Call::begin(device, Kind::Device)?;
    let Some(wanted) = options else { return call.open_device().map(drop) };
    let DeviceOptions { flags, stream_limit, .. } =
        call.device().open_with(call.thread, wanted)?.options;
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
    let (bytes, length, mut rank) = (image.as_ptr().cast::<c_void>(), image.len() as u64, 0);
    let (thread, raw) = (call.thread, instance.raw);
    // SAFETY: the instance is live, and the image is readable.
    unsafe { call_slot!(instance, thread, image_check(raw, index, bytes, length, &raw mut rank)) }?;
    Ok(rank)
}

pub fn pool_stats(device: Handle) -> Result<PoolStats> {
    let call = Call::begin(device, Kind::Device)?;
    let (open, mut stats) = (call.open_device()?, PoolStats::default());
    // SAFETY: the device is open, and `stats` states its size.
    unsafe { call_device!(call, open, pool_stats(&raw mut stats)) }?;
    Ok(PoolStats { size: size_of::<PoolStats>() as u32, ..stats })
}

pub fn has_extension(device: Handle, name: &CStr) -> Result<bool> {
    Ok(!Call::begin(device, Kind::Device)?.device().instance.extension(name).is_null())
}

/// An extension's table, and the plugin's own handle of the device.
pub fn extension(device: Handle, name: &CStr) -> Result<(*const c_void, *mut abi::Device)> {
    let call = Call::begin(device, Kind::Device)?;
    Ok((extension_table(&call.device().instance, name)?, call.open_device()?.raw))
}

fn extension_table(instance: &Instance, name: &CStr) -> Result<*const c_void> {
    let table = instance.extension(name);
    if table.is_null() { Err(instance.lacks_extension(name)) } else { Ok(table) }
}

pub(super) fn native_table(instance: &Instance) -> Result<NativeHandles> {
    // SAFETY: the extension of this name has a table of this type.
    unsafe { NativeHandles::read_from(extension_table(instance, NATIVE_HANDLES)?.cast()) }
        .ok_or_else(|| instance.invalid_output("get_extension", "a table that is too short"))
}

/// The vendor's API, device and context.
pub fn native(device: Handle) -> Result<(u32, u64, u64)> {
    let call = Call::begin(device, Kind::Device)?;
    let table = native_table(&call.device().instance)?;
    let (open, mut device, mut context) = (call.open_device()?, 0, 0);
    // SAFETY: the device is open, and the outputs are writable.
    unsafe { call_device!(call, open, table.device_handles(&raw mut device, &raw mut context)) }?;
    Ok((table.api, device, context))
}

/// The value of a `LIMIT_*`.
pub fn limit(device: Handle, limit: u32) -> Result<u64> {
    let call = Call::begin(device, Kind::Device)?;
    let table = call.device().instance.required::<DeviceLimits>("asking for a limit")?;
    let (open, mut value) = (call.open_device()?, 0);
    // SAFETY: the device is open, and `value` is writable.
    unsafe { call_device!(call, open, table.limit_get(limit, &raw mut value)) }?;
    Ok(value)
}

pub fn set_limit(device: Handle, limit: u32, value: u64) -> Result<()> {
    let call = Call::begin(device, Kind::Device)?;
    let table = call.device().instance.required::<DeviceLimits>("setting a limit")?;
    let open = call.open_device()?;
    // SAFETY: the device is open.
    unsafe { call_device!(call, open, table.limit_set(limit, value)) }
}
