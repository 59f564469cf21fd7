//! A platform: a plugin's instance with its devices, and how it ends.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{iter, ptr};

use tenon_abi::{self as abi, PlatformInfo};
use tenon_loader::MAX_DEVICES;

use super::call::Call;
use super::device::Device;
use super::handles::{self, Handle, Kind};
use super::hazard::Use;
use super::instance::{Instance, call_slot};
use super::log::log;
use super::module::ModuleId;
use super::process::history::{self, History};
use super::process::{exit, stack};
use super::state::State;
use super::stream::{idle, pending};
use super::sync::{Arc, Deadline, Mutex, lock};
use super::tools::{self, Activity, ActivityKind};
use super::{Text, heap, thread};
use crate::Result;
use crate::error::error;

/// How long the last shutdown waits for calls that other threads have not finished.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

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

/// Tries again to close the platforms that earlier shutdowns left running.
pub fn close_those_left_running() -> Result<()> {
    let left = all().filter(|platform| platform.left_running.swap(false, Ordering::AcqRel));
    let now = Deadline::after(Duration::ZERO);
    left.map(|platform| platform.close_by(now)).fold(Ok(()), Result::and)
}

/// Fails if the work of an earlier session may still be running. It waits a while for one whose
/// shutdown another thread has not finished.
pub fn check_earlier_sessions() -> Result<()> {
    if exit::has_begun() {
        return Ok(());
    }
    let result = history::check_no_work_is_abandoned().and_then(|()| wait_for_other_shutdowns());
    result.or_else(|error| if stack::is_inside_exit() { Ok(()) } else { Err(error) })
}

fn wait_for_other_shutdowns() -> Result<()> {
    let busy = || all().find(|platform| platform.draining.load(Ordering::Acquire));
    let gave_up = !Deadline::after(SHUTDOWN_TIMEOUT).wait(|| busy().is_none());
    busy().filter(|_| gave_up).map_or(Ok(()), |platform| {
        let name = &platform.instance.name;
        Err(error!(WOULD_BLOCK, "{name}: another thread's shutdown is still waiting for its work"))
    })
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
            let gave = format_args!("{count} devices, not 1 to {MAX_DEVICES}");
            return Err(instance.invalid_output("device_count", gave));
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

    /// Precedes `shut_down`, which may first have other platforms to wait for.
    pub fn note_session_ended(&self) {
        if self.instance.state.get() == State::Running {
            self.draining.store(true, Ordering::Release);
        }
    }

    /// Ends the platform when its session ends. Doing so again does nothing.
    pub fn shut_down(self: &Arc<Self>) -> Result<()> {
        let state = &self.instance.state;
        if state.change(State::Running, State::ShutDown) {
            let usual = || Deadline::after(SHUTDOWN_TIMEOUT);
            let result = self.close_by(if exit::has_begun() { exit::deadline() } else { usual() });
            self.draining.store(false, Ordering::Release);
            return result;
        }
        state.change(State::Inherited, State::Forked);
        if matches!(state.get(), State::Exiting | State::Forked) {
            self.abandon();
        }
        Ok(())
    }

    /// Closes a platform that takes no more calls, if those under way end by the deadline.
    fn close_by(self: &Arc<Self>, deadline: Deadline) -> Result<()> {
        let (name, exiting) = (&self.instance.name, exit::has_begun());
        if self.calls_end_by(deadline) && (!exiting || self.work_ends_by(deadline)) {
            // Closing may need the loader's lock. With no work left, nobody should wait for that.
            if exiting || self.is_idle() {
                self.draining.store(false, Ordering::Release);
            }
            let result = self.close();
            self.remove(deadline);
            return result;
        }
        log!(LOG_DEBUG, "{name}: it is busy, and is not shut down now");
        if exiting {
            self.abandon();
            return Ok(());
        }
        let is_working = thread::current().in_callback.get()
            || thread::uses().any(|used| used.is_work && self.owns(used))
            || !self.is_idle();
        self.left_running.store(true, Ordering::Release);
        if is_working && !stack::is_inside_exit() {
            return Err(error!(
                WOULD_BLOCK,
                "{name}: it is left running: a call on it has not returned, and work is unfinished"
            ));
        }
        Ok(())
    }

    /// Ends the platform as the process exits, if it is idle by the deadline. Its handles stay, so
    /// that releasing them succeeds.
    pub fn exit(&self, deadline: Deadline) {
        let instance = &self.instance;
        if self.driverless {
            // It goes on working, so that static destructors can use it. Its work is given time,
            // unless the exit comes from inside that work.
            let first = self.devices.first().map(Device::handle).unwrap_or_default();
            if !self.is_used_by_this_thread()
                && let Ok(Some(_call)) = Call::begin_release(first, Kind::Device)
                && !self.work_ends_by(deadline)
            {
                log!(LOG_WARN, "{}: exiting with work unfinished", instance.name);
            }
        } else if instance.state.change(State::Running, State::Exiting)
            || self.left_running.swap(false, Ordering::AcqRel)
        {
            if self.calls_end_by(deadline)
                && self.work_ends_by(deadline)
                && instance.exit_guards.load(Ordering::SeqCst) == 0
            {
                drop(self.close());
            } else {
                log!(LOG_WARN, "{}: it is busy at exit, and is not shut down", instance.name);
            }
        }
    }

    /// Decides whether a forked child may use the platform. A driver has threads, which the child
    /// lacks. And a thread that was in a call may have held a lock, ours or the plugin's.
    pub fn after_fork_in_child(&self) {
        let (state, before) = (&self.instance.state, self.instance.state.get());
        self.left_running.store(false, Ordering::Relaxed);
        self.draining.store(false, Ordering::Relaxed);
        if !self.driverless
            || before == State::ShutDown
            || thread::uses_by_others().any(|used| self.owns(used))
        {
            state.change(before, State::Forked);
        } else if self.devices.iter().any(pending::may_have_work) {
            state.change(State::Running, State::Inherited);
        }
    }

    fn owns(&self, used: Use) -> bool {
        self.devices.as_ptr_range().contains(&ptr::without_provenance(used.device))
    }

    fn is_used_by_this_thread(&self) -> bool {
        let thread = thread::current();
        thread.in_callback.get() || thread.hazards.uses().any(|used| self.owns(used))
    }

    fn calls_end_by(&self, deadline: Deadline) -> bool {
        !self.is_used_by_this_thread()
            && thread::fence_all()
            && deadline.wait(|| !thread::uses().any(|used| self.owns(used)))
    }

    fn is_idle(&self) -> bool {
        self.work_ends_by(Deadline::after(Duration::ZERO))
    }

    fn work_ends_by(&self, deadline: Deadline) -> bool {
        self.devices.iter().all(|device| {
            device.open.get().is_none_or(|open| deadline.wait(|| idle::is_idle(device, open)))
        })
    }

    /// Closes the devices, which waits for their work, and shuts the plugin down. No call may be
    /// using it, now or later.
    fn close(&self) -> Result<()> {
        let result = self.devices.iter().map(Device::close).fold(Ok(()), Result::and);
        self.instance.shut_down();
        log!(LOG_DEBUG, "{}: shut down", self.instance.name);
        tools::ended(|| self.activity());
        result
    }

    /// Makes the handles of a closed platform stale, so that it can be freed.
    fn remove(self: &Arc<Self>, deadline: Deadline) {
        for (handle, _) in self.devices.iter().flat_map(handles::of_device) {
            handles::retire(thread::current(), handle);
        }
        lock(&ALL).retain(|other| !Arc::ptr_eq(other, self));
        // A call that found its handle just now may still be reading the instance's state.
        if !self.calls_end_by(deadline) {
            std::mem::forget(Arc::clone(self));
        }
    }

    /// Makes the handles stale, and leaks all else: another thread may be using it, or may have left
    /// it half changed at a fork.
    fn abandon(self: &Arc<Self>) {
        for (handle, _) in self.devices.iter().flat_map(handles::of_device) {
            handles::invalidate(handle);
        }
        lock(&ALL).retain(|other| !Arc::ptr_eq(other, self));
        std::mem::forget(Arc::clone(self));
    }

    pub fn activity(&self) -> Activity<'_> {
        let name = &self.instance.name;
        Activity { id: self.id, name: Some(name), ..Activity::new(ActivityKind::Plugin, name) }
    }
}
