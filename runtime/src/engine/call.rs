//! A call in progress: the proof that a handle was live, and that its device stays in memory.

use std::ffi::c_void;
use std::ptr;

use tenon_abi::status;

use super::device::{Device, OpenDevice};
use super::handles::{Handle, Kind, Slot};
use super::hazard::{HazardGuard, Use};
use super::module::ModuleId;
use super::state::State;
use super::thread::{self, Thread};
use super::tools::{self, Activity, Begun};
use super::{platform, session};
use crate::error::error;
use crate::{Error, Result};

pub struct Call {
    pub thread: &'static Thread,
    /// The slot of the handle that began the call.
    pub slot: &'static Slot,
    /// That handle's module, if it is a module or a kernel. It is not unloaded during the call.
    pub module: ModuleId,
    pub hazard: HazardGuard<'static>,
    device: *const Device,
    target: *mut c_void,
}

/// As `call_slot`, for a slot whose first argument is the open device.
macro_rules! call_device {
    ($call:expr, $open:expr, $($path:ident).+($($argument:expr),*)) => {
        $crate::engine::instance::call_slot!(
            $call.device().instance, $call.thread, $($path).+($open.raw $(, $argument)*)
        )
    };
}
pub(super) use call_device;

impl Call {
    /// Begins a call on a live object of a plugin that may be called.
    #[inline(always)]
    pub fn begin(handle: Handle, kind: Kind) -> Result<Self> {
        Self::find(thread::current(), handle, kind, false)?.if_usable()
    }

    /// Begins a copy, a fill or a launch. The last shutdown does not say OK during one.
    #[inline(always)]
    pub fn begin_work(thread: &'static Thread, handle: Handle, kind: Kind) -> Result<Self> {
        Self::find(thread, handle, kind, true)?.if_usable()
    }

    /// Begins a call that ends an object. Gives `None` if the plugin must be left alone, after a
    /// shutdown, an exit or a fork. Such a call succeeds and does nothing.
    #[inline(always)]
    pub fn begin_release(handle: Handle, kind: Kind) -> Result<Option<Self>> {
        let call = Self::find(thread::current(), handle, kind, false)?;
        Ok((call.device().instance.state.get() == State::Running).then_some(call))
    }

    #[inline(always)]
    fn find(thread: &'static Thread, handle: Handle, kind: Kind, is_work: bool) -> Result<Self> {
        refuse_in_callback(thread)?;
        let slot = handle.slot().ok_or_else(|| not_live(handle, kind))?;
        let (device, module, target) = (slot.device(), slot.module(), slot.target());
        let hazard =
            thread.hazards.publish(Use { device: device.addr(), module: module.0, is_work });
        if !handle.is(kind) || slot.handle() != handle {
            return Err(not_live(handle, kind));
        }
        Ok(Self { thread, slot, module, hazard, device, target })
    }

    #[inline(always)]
    fn if_usable(self) -> Result<Self> {
        self.device().instance.begin_use().map(|()| self)
    }

    #[inline(always)]
    pub fn device(&self) -> &Device {
        // SAFETY: a device is freed only after its handles are stale and no hazard names it.
        unsafe { &*self.device }
    }

    /// What the handle that began the call stands for.
    #[inline(always)]
    pub fn target<T>(&self) -> *mut T {
        self.target.cast()
    }

    /// The open device. Its first use opens it.
    #[inline(always)]
    pub fn open_device(&self) -> Result<&OpenDevice> {
        match self.device().open.get() {
            Some(open) => Ok(open),
            None => self.device().open_with(self.thread, &Device::default_options()),
        }
    }

    /// Checks a second handle, which must be of the same device. Gives its slot and its target.
    #[inline(always)]
    pub fn other_handle<T>(&self, handle: Handle, kind: Kind) -> Result<(&'static Slot, *mut T)> {
        let slot = handle.slot().ok_or_else(|| not_live(handle, kind))?;
        let (device, target) = (slot.device(), slot.target());
        if !handle.is(kind) || slot.handle() != handle {
            Err(not_live(handle, kind))
        } else if !ptr::eq(device, self.device) {
            Err(error!(INVALID_HANDLE, "the {} is of another device", kind.noun()))
        } else {
            Ok((slot, target.cast()))
        }
    }

    /// Keeps another module from being unloaded, provided that the caller then finds it still live.
    pub fn protect(&self, module: ModuleId) -> HazardGuard<'static> {
        let used = Use { device: self.device.addr(), module: module.0, is_work: false };
        self.thread.hazards.publish(used)
    }

    /// Does some work, and tells the subscribers before and after, if there are any.
    #[inline(always)]
    pub fn observe<'a>(
        &'a self,
        describe: impl FnOnce(&'a Device) -> Activity<'a>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // `work` is called in one place, so that what it captures can stay in registers.
        let begun = match tools::has_subscribers() {
            true => Some(Begun::tell(describe(self.device()))),
            false => None,
        };
        let result = work();
        if let Some(begun) = &begun {
            begun.tell_of_end(result.as_ref().err().map_or(status::OK, Error::status));
        }
        result
    }
}

#[inline(always)]
pub fn refuse_in_callback(thread: &Thread) -> Result<()> {
    if thread.in_callback.get() {
        return Err(error!(UNSUPPORTED, "a host callback cannot call the runtime"));
    }
    Ok(())
}

#[cold]
pub fn not_live(handle: Handle, kind: Kind) -> Error {
    let needs_init = !matches!(kind, Kind::Program | Kind::Subscriber);
    let noun = kind.noun();
    if needs_init && !session::is_initialised() && platform::all().next().is_none() {
        session::uninitialised()
    } else if handle.is(kind) {
        error!(INVALID_HANDLE, "the {noun} handle {:#x} is stale", handle.0)
    } else {
        error!(INVALID_HANDLE, "{:#x} is no {noun} handle", handle.0)
    }
}
