//! One device, and its data environment.

use std::ffi::{CStr, CString, c_int};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use tenon_abi::{CAP_HOST_POINTERS, DEVICE_CPU, DeviceInfo, PLATFORM_DRIVERLESS, status};
use tenon_capi_client::{self as client, Error, Event};
use tenon_openmp_mapping::Table;

use crate::context::Context;
use crate::kernel::Kernels;
use crate::locked::LockedMemory;
use crate::once::{Once, Race};
use crate::pool::Pool;
use crate::{clang, policy, settings};

/// It lasts as long as the process, so that destructors and exit handlers can use it in any order.
#[derive(Debug)]
pub struct Device {
    pub number: c_int,
    pub handle: client::Device,
    pub plugin: CString,
    pub info: DeviceInfo,
    /// What `omp_get_uid_from_device` gives.
    pub uid: CString,
    /// A vendor's driver is beneath it, which exit and `fork` take away.
    pub has_driver: bool,
    pub table: Table,
    pub pool: Pool,
    /// What the routines have allocated, and so may free. Mapped storage is not theirs.
    pub allocations: Mutex<FxHashMap<u64, Allocation>>,
    pub kernels: Kernels,
    pub locked: LockedMemory,
    /// How far it has caught up with the registered libraries.
    pub generation: AtomicU64,
    /// Whether a tool has been told of it.
    pub announced: Once,
    /// Some construct has had to wait for storage that another was filling.
    pub contended: AtomicBool,
    /// Events that no construct is using. None is destroyed, since a thread may still wait for it.
    pub spare_events: Mutex<Vec<Event>>,
    /// Looked for once an image is loaded.
    pub context: Race<Option<Context>>,
    /// Why it can no longer be used.
    gone: Race<Error>,
}

#[derive(Debug)]
pub struct Allocation {
    /// One of `MEMORY_*`.
    pub kind: u32,
    pub size: usize,
}

/// A device that a plugin offers, before it has a number.
#[derive(Debug)]
pub struct Offer {
    pub handle: client::Device,
    pub plugin: CString,
    /// Its place among the plugin's devices.
    pub index: usize,
    pub info: DeviceInfo,
    pub has_driver: bool,
}

impl Offer {
    pub fn new(plugin: &CStr, index: usize, handle: client::Device) -> client::Result<Self> {
        let has_driver = handle.platform()?.flags & PLATFORM_DRIVERLESS == 0;
        Ok(Self { handle, plugin: plugin.into(), index, info: handle.describe()?, has_driver })
    }
}

/// Whether a device's kernels can use any address of the host's.
#[inline]
pub fn reaches_host(info: &DeviceInfo) -> bool {
    info.capabilities & CAP_HOST_POINTERS != 0
}

impl Device {
    pub fn new(number: c_int, Offer { handle, plugin, index, info, has_driver }: Offer) -> Self {
        let uid = match info.uuid {
            uuid if uuid == [0; 16] || info.kind == DEVICE_CPU => index.to_string(),
            uuid => format!("{:032x}", u128::from_be_bytes(uuid)),
        };
        Self {
            number,
            handle,
            uid: CString::new(format!("{}-{uid}", plugin.to_string_lossy())).unwrap_or_default(),
            plugin,
            has_driver,
            table: Table::default(),
            pool: Pool::new(handle, &info),
            info,
            allocations: Mutex::default(),
            kernels: Kernels::default(),
            locked: LockedMemory::default(),
            generation: AtomicU64::new(0),
            announced: Once::default(),
            contended: AtomicBool::new(false),
            spare_events: Mutex::default(),
            context: Race::new(),
            gone: Race::new(),
        }
    }

    pub fn architecture(&self) -> &CStr {
        // SAFETY: the runtime terminates the text.
        unsafe { clang::text(self.info.architecture.as_ptr()) }
    }

    /// Whether a construct's work goes on a stream. On a CPU that would only add a handover to
    /// another thread.
    #[inline]
    pub fn uses_streams(&self) -> bool {
        self.info.kind != DEVICE_CPU
    }

    /// Whether storage that is not mapped is used where it is.
    #[inline]
    pub fn shares_memory(&self) -> bool {
        policy::requires_shared_memory() && reaches_host(&self.info)
    }

    /// The dynamic shared memory that the user wants for every team, if the device has that much.
    #[inline]
    pub fn least_shared_size(&self) -> u32 {
        Some(settings::get().shared_size)
            .filter(|&size| size <= self.info.max_shared_size)
            .unwrap_or(0)
    }

    pub fn note_contention(&self) {
        if !self.contended.load(Relaxed) {
            self.contended.store(true, Relaxed);
        }
    }

    /// Gives a failure's message, and notes if it means that exit or `fork` has taken the device.
    #[cold]
    pub fn failed(&self, error: Error) -> String {
        if matches!(error.status, status::UNINITIALIZED | status::FORKED) {
            self.gone.publish(error.clone());
        }
        error.message
    }

    /// Why the device can no longer be used, if a call has shown that.
    #[inline]
    pub fn gone(&self) -> Option<&'static Error> {
        self.gone.get()
    }

    /// Whether its regions run on the host whatever the policy, because the program could not tell
    /// that it would be gone: at exit, or after a fork while another thread was using it. A program
    /// can tell that no driver survives a fork.
    pub fn always_falls_back(&self) -> bool {
        self.is_gone_at_exit() || self.gone().is_some() && !self.has_driver
    }

    pub fn is_gone_at_exit(&self) -> bool {
        self.gone().is_some_and(|error| error.status == status::UNINITIALIZED)
    }
}
