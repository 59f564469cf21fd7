//! A host that calls a plugin's raw table, and looks into the driver after every call.

use std::ffi::CStr;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use tenon_abi::native::NativeHandles;
use tenon_abi::{
    Device, DeviceOptions, Error, Extension, Instance, Kernel, KernelDesc, LaunchDesc,
    MEMORY_DEVICE, MEMORY_PINNED, Module, PARAM_VALUE, Param, Plugin, Services, Status, Stream,
    Version,
};
use tenon_loader::Failure;
use tenon_sim::{Driver, Probe, Vendor, inherited};
use tenon_test_support::cdylib;

pub type Result<T = ()> = std::result::Result<T, Failure>;

/// Calls a slot with these arguments and an error.
macro_rules! slot {
    ($host:expr, $slot:ident $(, $argument:expr)*) => {{
        let (host, slot) = (&$host, $host.table.$slot.unwrap());
        // SAFETY: the tests keep to the ABI's rules for a host.
        host.checked(stringify!($slot), |error| unsafe { slot($($argument,)* error) })
    }};
}

/// Calls a slot whose last parameter before the error receives its result.
macro_rules! make {
    ($host:expr, $slot:ident $(, $argument:expr)*) => {{
        let mut made = Default::default();
        $crate::host::slot!($host, $slot $(, $argument)*, &mut made).map(|()| made)
    }};
}

/// Calls a slot of an extension of the latest instance.
macro_rules! extension {
    ($host:expr, $table:ident . $slot:ident $(, $argument:expr)*) => {{
        let host = &$host;
        let slot = host.extension::<tenon_abi::extension::$table>().unwrap().$slot.unwrap();
        // SAFETY: the tests keep to the ABI's rules for a host.
        host.checked(stringify!($slot), |error| unsafe { slot($($argument,)* error) })
    }};
}

pub(crate) use {extension, make, slot};

/// A handle that other threads may use.
pub struct Shared<T>(pub *mut T);

// SAFETY: any thread may use a plugin's handles.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub fn get(&self) -> *mut T {
        self.0
    }
}

pub struct Host<'a> {
    pub table: Plugin,
    pub probe: &'a Probe,
    /// False while `hipSetDevice` is made to fail, which leaves no way to put the device back.
    pub can_restore: AtomicBool,
    latest_instance: AtomicPtr<Instance>,
}

// SAFETY: the table's pointers are to constants.
unsafe impl Sync for Host<'_> {}

/// The plugin for a vendor's driver, as it is shipped.
pub fn plugin(vendor: Vendor) -> PathBuf {
    let package = if vendor == Vendor::Cuda { "tenon-cuda" } else { "tenon-amdgpu" };
    inherited(package, || cdylib(package))
}

/// Runs `body` in a child, with the plugin loaded and registered.
#[track_caller]
pub fn with_host(driver: &Driver, body: impl FnOnce(&Host)) {
    let path = plugin(driver.vendor);
    driver.test(|probe| {
        let Version { major, minor } = Version::CURRENT;
        let offer = tenon_abi::Host { abi_major: major, abi_minor: minor, ..Default::default() };
        let mut table = Plugin::default();
        // SAFETY: it is our own plugin, and both structs are as large as they state.
        let status = unsafe { tenon_loader::open(&path).unwrap()(&offer, &mut table) };
        assert_eq!(status, tenon_abi::status::OK);
        body(&Host {
            table,
            probe,
            can_restore: true.into(),
            latest_instance: AtomicPtr::default(),
        });
    });
}

/// Runs `body` in a child, with the first device open.
#[track_caller]
pub fn with_device(driver: &Driver, body: impl FnOnce(&Host, *mut Device)) {
    with_host(driver, |host| body(host, host.open(host.init().unwrap(), 0).unwrap()));
}

/// Asserts that a call failed with this status, and that its message has each of these words.
#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(
    result: Result<T>,
    status: Status,
    words: &[&str],
) -> Failure {
    let failure = result.unwrap_err();
    assert_eq!(failure.status, status, "{failure}");
    assert!(words.iter().all(|word| failure.message.contains(word)), "{words:?}: {failure}");
    failure
}

impl Host<'_> {
    /// Makes a call, and asserts that what is current on this thread has not changed (GPU-01).
    pub fn checked(&self, name: &str, slot: impl FnOnce(*mut Error) -> Status) -> Result {
        let before = self.probe.report().current;
        let result = tenon_loader::call(slot);
        if self.can_restore.load(SeqCst) {
            assert_eq!(self.probe.report().current, before, "current after {name}: {result:?}");
        }
        result
    }

    pub fn init(&self) -> Result<*mut Instance> {
        let Plugin { abi_major, abi_minor, .. } = self.table;
        make!(self, init, &Services { abi_major, abi_minor, ..Default::default() }, 0)
            .inspect(|&instance| self.latest_instance.store(instance, SeqCst))
    }

    pub fn extension<T: Extension>(&self) -> Option<&T> {
        let (get, instance) =
            (self.table.get_extension.unwrap(), self.latest_instance.load(SeqCst));
        // SAFETY: the instance is live, and the table of that name has that type.
        unsafe { get(instance, T::NAME.as_ptr()).cast::<T>().as_ref() }
    }

    /// How often the driver's function has been called.
    pub fn calls(&self, name: &str) -> u64 {
        self.probe.report().calls.get(name).copied().unwrap_or(0)
    }

    /// Device memory whose bytes are all `value`.
    pub fn filled(&self, device: *mut Device, value: u8, length: u64) -> u64 {
        let memory = make!(self, memory_alloc, device, MEMORY_DEVICE, length, 0).unwrap();
        slot!(self, fill, device, null_mut(), memory, value, length).unwrap();
        memory
    }

    pub fn pinned(&self, device: *mut Device, length: u64) -> u64 {
        make!(self, memory_alloc, device, MEMORY_PINNED, length, 0).unwrap()
    }

    pub fn stream(&self, device: *mut Device) -> *mut Stream {
        make!(self, stream_acquire, device, 0).unwrap()
    }

    pub fn is_idle(&self, device: *mut Device, stream: *mut Stream) -> bool {
        let idle: u32 = make!(self, stream_query, device, stream).unwrap();
        idle != 0
    }

    /// The vendor's handle of a stream.
    pub fn native_stream(&self, device: *mut Device, stream: *mut Stream) -> u64 {
        let (mut handle, slot) =
            (0, self.extension::<NativeHandles>().unwrap().stream_handle.unwrap());
        // SAFETY: both are live.
        self.checked("stream", |error| unsafe { slot(device, stream, &mut handle, error) })
            .unwrap();
        handle
    }

    /// Some device memory, by a blocking copy.
    pub fn bytes(&self, device: *mut Device, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0_u8; length];
        let to = bytes.as_mut_ptr().cast();
        slot!(self, copy_to_host, device, null_mut(), to, address, length as u64).unwrap();
        bytes
    }

    pub fn open(&self, instance: *mut Instance, index: u32) -> Result<*mut Device> {
        let options = DeviceOptions { stream_limit: 2, ..Default::default() };
        make!(self, device_open, instance, index, &options)
    }

    pub fn load(&self, device: *mut Device, image: &[u8]) -> Result<*mut Module> {
        make!(self, module_load, device, image.as_ptr().cast(), image.len() as u64, 0)
    }

    /// Opens a kernel whose parameters have these offsets and lengths, padded as a C struct is.
    pub fn kernel(
        &self,
        device: *mut Device,
        module: *mut Module,
        name: &CStr,
        params: &[(u32, u32)],
    ) -> Result<*mut Kernel> {
        let params: Vec<_> = params
            .iter()
            .map(|&(offset, length)| Param { kind: PARAM_VALUE, offset, length })
            .collect();
        let desc = KernelDesc {
            name: name.as_ptr(),
            params: params.as_ptr(),
            param_count: params.len() as u32,
            param_stride: size_of::<Param>() as u32,
            args_size: params
                .last()
                .map_or(0, |last| last.offset + last.length)
                .next_multiple_of(8),
            ..Default::default()
        };
        make!(self, kernel_open, device, module, &desc)
    }

    /// Runs one thread.
    pub fn launch(
        &self,
        device: *mut Device,
        stream: *mut Stream,
        kernel: *mut Kernel,
        args: &[u64],
    ) -> Result {
        slot!(self, launch, device, stream, kernel, &one_thread(args))
    }

    /// A word of device memory, by a blocking copy.
    pub fn read(&self, device: *mut Device, address: u64) -> Result<u32> {
        let mut word = 0u32;
        slot!(self, copy_to_host, device, null_mut(), (&raw mut word).cast(), address, 4)?;
        Ok(word)
    }
}

pub fn one_thread(args: &[u64]) -> LaunchDesc {
    LaunchDesc {
        grid: [1; 3],
        block: [1; 3],
        args: args.as_ptr().cast(),
        args_size: size_of_val(args) as u32,
        ..Default::default()
    }
}
