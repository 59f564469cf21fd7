//! How a platform ends: at the last shutdown, at exit, or by being left behind at a fork.

use std::ptr;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::{ALL, Platform, all};
use crate::Result;
use crate::engine::call::Call;
use crate::engine::device::Device;
use crate::engine::handles::{self, Kind};
use crate::engine::hazard::Use;
use crate::engine::log::log;
use crate::engine::process::{exit, history, stack};
use crate::engine::state::State;
use crate::engine::stream::{idle, pending};
use crate::engine::sync::{Arc, Deadline, lock};
use crate::engine::{thread, tools};
use crate::error::error;

/// How long the last shutdown waits for calls that other threads have not finished.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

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
    // In this order, since the shutdown that is waited for may itself abandon work.
    let result = wait_for_other_shutdowns().and_then(|()| history::check_no_work_is_abandoned());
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
    /// Notes whether there is work for `shut_down` to wait for. A session does this for all of its
    /// platforms before it closes any, since closing may wait for the loader's lock.
    pub fn note_session_ended(&self) {
        if !exit::has_begun()
            && let Some(_call) = self.begin_own_call()
        {
            self.draining.store(true, Ordering::Release);
            self.draining.store(self.has_work(), Ordering::Release);
        }
    }

    /// A call that keeps the platform running, unless it may no longer be called.
    fn begin_own_call(&self) -> Option<Call> {
        Call::begin_release(self.devices.first()?.handle(), Kind::Device).ok()?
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
            let result = self.close();
            self.remove(deadline);
            return result;
        }
        log!(LOG_DEBUG, "{name}: it is busy, and is not shut down now");
        if exiting {
            self.abandon();
            return Ok(());
        }
        let is_working = thread::current().in_callback.get() || self.has_work();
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
            if !self.is_used_by_this_thread()
                && let Some(_call) = self.begin_own_call()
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

    fn has_work(&self) -> bool {
        thread::uses().any(|used| used.is_work && self.owns(used))
            || !self.work_ends_by(Deadline::after(Duration::ZERO))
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
}
