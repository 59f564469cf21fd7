//! A platform: a plugin's instance with its devices.

mod teardown;

use std::sync::atomic::{AtomicBool, Ordering};
use std::{iter, ptr};

use tenon_abi::{self as abi, PlatformInfo};
use tenon_loader::MAX_DEVICES;

pub use self::teardown::{check_earlier_sessions, close_those_left_running};
use super::device::Device;
use super::handles::{self, Handle, Kind};
use super::instance::{Instance, call_slot};
use super::log::log;
use super::module::ModuleId;
use super::process::exit;
use super::process::history::History;
use super::sync::{Arc, Mutex, lock};
use super::tools::{self, Activity, ActivityKind};
use super::{Text, heap, thread};
use crate::Result;

pub struct Platform {
    pub instance: Arc<Instance>,
    pub devices: Box<[Device]>,
    driverless: bool,
    id: u64,
    /// Whether its devices have been handed out. One that lost the race to start never is.
    pub announced: AtomicBool,
    /// Whether a shutdown found a thread still in a call, so that it is yet to be closed.
    left_running: AtomicBool,
    /// Whether its session has ended, and the shutdown may still be waiting for work.
    draining: AtomicBool,
}

/// Every platform of every session that has not been shut down.
pub static ALL: Mutex<Vec<Arc<Platform>>> = Mutex::new(Vec::new());

/// The platforms, oldest first. It allocates nothing, and holds no lock between them.
pub fn all() -> impl Iterator<Item = Arc<Platform>> {
    let after = |id| lock(&ALL).iter().filter(|it| it.id > id).min_by_key(|it| it.id).cloned();
    iter::successors(after(0), move |platform| after(platform.id))
}

impl Platform {
    /// Initialises a plugin and describes its devices. The result must be ended by `shut_down`.
    pub fn start(table: abi::Plugin, name: Text, history: &'static History) -> Result<Arc<Self>> {
        let instance = Instance::init(table, name, history)?;
        let platform = Arc::new(Self::describe(&instance).inspect_err(|_| instance.shut_down())?);
        for device in &platform.devices {
            let (thread, target) = (thread::current(), ptr::null_mut());
            let handle = handles::issue(thread, Kind::Device, device, ModuleId::NONE, target);
            device.set_handle(handle.inspect_err(|_| drop(platform.shut_down()))?);
        }
        exit::after_init(history, platform.driverless);
        lock(&ALL).push(Arc::clone(&platform));
        Ok(platform)
    }

    fn describe(instance: &Arc<Instance>) -> Result<Self> {
        let (thread, mut info, mut count) = (thread::current(), PlatformInfo::default(), 0);
        // SAFETY: the instance is live, and the outputs are writable.
        unsafe {
            call_slot!(instance, thread, platform_info(instance.raw, &raw mut info))?;
            call_slot!(instance, thread, device_count(instance.raw, &raw mut count))?;
        }
        if !(1..=MAX_DEVICES).contains(&count) {
            return Err(instance.invalid_output(
                "device_count",
                format_args!("{count} devices, not 1 to {MAX_DEVICES}"),
            ));
        }
        heap::require(count as usize * heap::ONE_RECORD)?;
        let driverless = info.flags & abi::PLATFORM_DRIVERLESS != 0;
        let describe = |index| Device::describe(instance, thread, index, info);
        Ok(Self {
            devices: (0..count).map(describe).collect::<Result<_>>()?,
            instance: Arc::clone(instance),
            driverless,
            id: handles::serial(),
            announced: AtomicBool::new(false),
            left_running: AtomicBool::new(false),
            draining: AtomicBool::new(false),
        })
    }

    /// The handles of its devices. The first caller tells the log and the subscribers of it.
    pub fn hand_out(&self) -> Result<Vec<Handle>> {
        self.instance.check_usable()?;
        if !self.announced.swap(true, Ordering::SeqCst) {
            let (name, count) = (&self.instance.name, self.devices.len());
            log!(LOG_INFO, "{name}: started at ABI {}, with {count} devices", self.instance.agreed);
            tools::began(|| self.activity());
        }
        Ok(self.devices.iter().map(Device::handle).collect())
    }

    pub fn activity(&self) -> Activity<'_> {
        let name = &self.instance.name;
        Activity { id: self.id, name: Some(name), ..Activity::new(ActivityKind::Plugin, name) }
    }
}
