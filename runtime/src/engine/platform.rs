//! A started plugin with its devices, and how it ends.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tenon_abi::{self as abi, PlatformInfo};
use tenon_loader::MAX_DEVICES;

use super::call::Call;
use super::device::Device;
use super::handles::{self, Handle, Kind};
use super::instance::{Instance, ask};
use super::lifecycle::State;
use super::log::log;
use super::sync::{Arc, Deadline, Mutex, lock};
use super::thread::{self, Thread};
use super::tools::{self, Activity, ActivityKind};
use super::{Text, exit, idle};
use crate::Result;

/// How long the last shutdown waits for calls that other threads have not finished.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(2);

pub struct Platform {
    pub instance: Arc<Instance>,
    pub devices: Box<[Device]>,
    pub driverless: bool,
    id: u64,
}

/// Every platform of every session that has not been shut down.
pub static ALL: Mutex<Vec<Arc<Platform>>> = Mutex::new(Vec::new());

pub fn all() -> Vec<Arc<Platform>> {
    lock(&ALL).clone()
}

impl Platform {
    /// Initialises a plugin and describes its devices. The result must be ended by `shut_down`.
    pub fn start(table: abi::Plugin, name: Text) -> Result<Arc<Self>> {
        let thread = thread::current();
        let instance = Arc::new(Instance::init(table, name)?);
        let platform = Self::describe(&instance, thread);
        let platform = Arc::new(platform.inspect_err(|_| shut_down_instance(&instance, thread))?);
        for device in &platform.devices {
            let handle = handles::issue(thread, Kind::Device, device, std::ptr::null_mut());
            device.own_handle.offer(handle.inspect_err(|_| platform.shut_down())?);
        }
        exit::after_init(&instance.name, platform.driverless);
        Ok(platform)
    }

    fn describe(instance: &Arc<Instance>, thread: &Thread) -> Result<Self> {
        let (mut info, mut count) = (PlatformInfo::default(), 0);
        // SAFETY: the instance is live, and the outputs are writable.
        unsafe {
            ask!(instance, thread, platform_info(instance.raw, &mut info))?;
            ask!(instance, thread, device_count(instance.raw, &mut count))?;
        }
        if !(1..=MAX_DEVICES).contains(&count) {
            let gave = format!("{count} devices, not 1 to {MAX_DEVICES}");
            return Err(instance.lied("device_count", gave));
        }
        let describe = |index| Device::describe(instance, thread, index, info);
        Ok(Self {
            devices: (0..count).map(describe).collect::<Result<_>>()?,
            instance: Arc::clone(instance),
            driverless: info.flags & abi::PLATFORM_DRIVERLESS != 0,
            id: handles::serial(),
        })
    }

    /// Makes the platform known to exit, fork, the registry and subscribers. Every thread does
    /// this before it hands out a device, since the one that won the race may be slow to.
    pub fn enlist(self: &Arc<Self>) {
        let mut all = lock(&ALL);
        if !all.iter().any(|other| Arc::ptr_eq(other, self)) {
            all.push(Arc::clone(self));
            drop(all);
            let (name, count) = (&self.instance.name, self.devices.len());
            log!(LOG_INFO, "{name}: started at ABI {}, with {count} devices", self.instance.agreed);
            tools::began(|| self.activity());
        }
    }

    pub fn handles(&self) -> Vec<Handle> {
        self.devices.iter().map(Device::handle).collect()
    }

    /// Ends the platform when its session ends. A thread that stays in a call keeps it for ever.
    pub fn shut_down(self: &Arc<Self>) {
        let (thread, lane) = (thread::current(), self.instance.lane);
        let deadline = match exit::has_begun() {
            true => exit::deadline(),
            false => Deadline::after(SHUTDOWN_PATIENCE),
        };
        let closed = self.instance.door.shut(State::ShutDown)
            && thread::all_have_left(lane, deadline)
            && (!exit::has_begun() || self.drains(deadline));
        if closed {
            self.close();
        } else {
            log!(LOG_DEBUG, "{}: not shut down now: it is busy or gone", self.instance.name);
        }
        for handle in self.devices.iter().flat_map(handles::of_device) {
            handles::retire(thread, handle);
        }
        lock(&ALL).retain(|other| !Arc::ptr_eq(other, self));
        // A call that found its handle just now is still looking at the shut door.
        if !(closed && thread::all_have_left(lane, deadline)) {
            keep_for_ever(self);
        }
    }

    /// Ends the platform as the process exits, if it is idle by the deadline. Its handles stay, so
    /// that releasing them succeeds.
    pub fn exit(&self, deadline: Deadline) {
        let instance = &self.instance;
        if self.driverless {
            // It goes on working, so it is only given time, and as any other caller would.
            let first = self.devices.first().map(Device::handle).unwrap_or_default();
            if Call::begin(first, Kind::Device)
                .is_ok_and(|call| call.is_outermost() && !self.drains(deadline))
            {
                log!(LOG_WARN, "{}: exiting with work unfinished", instance.name);
            }
        } else if instance.door.shut(State::Exiting) {
            if thread::all_have_left(instance.lane, deadline)
                && self.drains(deadline)
                && instance.lenders.load(Ordering::SeqCst) == 0
            {
                self.close();
            } else {
                log!(LOG_WARN, "{}: it is busy at exit, and is not shut down", instance.name);
            }
        }
    }

    fn drains(&self, deadline: Deadline) -> bool {
        self.devices.iter().all(|device| {
            device.opened.get().is_none_or(|opened| {
                deadline.wait(|| idle::is_idle(device, opened, thread::current()))
            })
        })
    }

    /// The door is shut, and no call is left inside.
    fn close(&self) {
        let thread = thread::current();
        self.devices.iter().for_each(|device| device.close(thread));
        shut_down_instance(&self.instance, thread);
        log!(LOG_DEBUG, "{}: shut down", self.instance.name);
        tools::ended(|| self.activity());
    }

    pub fn activity(&self) -> Activity<'_> {
        let name = &self.instance.name;
        Activity { id: self.id, name: Some(name), ..Activity::new(ActivityKind::Plugin, name) }
    }
}

/// The plugin was not shut down, or a thread may still be reading the devices.
fn keep_for_ever(platform: &Arc<Platform>) {
    std::mem::forget(Arc::clone(platform));
}

fn shut_down_instance(instance: &Instance, thread: &Thread) {
    // SAFETY: its devices are closed, and no other call is using it.
    if let Err(error) = unsafe { ask!(instance, thread, shutdown(instance.raw)) } {
        log!(LOG_ERROR, "{error}");
    }
}
