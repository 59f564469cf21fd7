//! A call in progress: the proof that a handle was live, and that its device stays in memory.

use std::ffi::c_void;
use std::ptr;

use super::device::{Device, Opened};
use super::handles::{self, Handle, Kind};
use super::lifecycle::Presence;
use super::thread::{self, Thread};
use super::tools::{self, Activity, Phase};
use super::{platform, session};
use crate::error::error;
use crate::{Error, Result};

struct Entered(&'static Presence);

impl Entered {
    #[inline(always)]
    fn new(thread: &'static Thread, lane: usize) -> Self {
        thread.lanes[lane].enter();
        Self(&thread.lanes[lane])
    }
}

impl Drop for Entered {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.leave();
    }
}

pub struct Call {
    pub thread: &'static Thread,
    device: *const Device,
    target: *mut c_void,
    entered: Entered,
}

/// Calls a slot whose first argument is the open device. It needs `unsafe`.
macro_rules! ask_device {
    ($call:expr, $opened:expr, $slot:ident($($argument:expr),*)) => {
        $crate::engine::instance::ask!(
            $call.device().instance, $call.thread, $slot($opened.raw $(, $argument)*)
        )
    };
}
pub(super) use ask_device;

impl Call {
    /// Begins a call on a live object of a plugin that may be called.
    #[inline(always)]
    pub fn begin(handle: Handle, kind: Kind) -> Result<Self> {
        Self::begin_on(thread::current(), handle, kind)
    }

    #[inline(always)]
    pub fn begin_on(thread: &'static Thread, handle: Handle, kind: Kind) -> Result<Self> {
        let call = Self::find(thread, handle, kind)?;
        call.device().instance.usable()?;
        Ok(call)
    }

    /// Begins a call that ends an object. Gives `None` if that is not needed, because the plugin
    /// is gone with the exit or was left behind by a fork.
    #[inline(always)]
    pub fn begin_release(handle: Handle, kind: Kind) -> Result<Option<Self>> {
        let call = Self::find(thread::current(), handle, kind)?;
        Ok(call.device().instance.usable().is_ok().then_some(call))
    }

    #[inline(always)]
    fn find(thread: &'static Thread, handle: Handle, kind: Kind) -> Result<Self> {
        let entered = Entered::new(thread, handle.lane());
        let object = handles::find(handle, kind).ok_or_else(|| not_live(handle, kind))?;
        Ok(Self { thread, device: object.device, target: object.target, entered })
    }

    #[inline(always)]
    pub fn device(&self) -> &Device {
        // SAFETY: a device is freed only after its handles are stale and its lane has been empty.
        unsafe { &*self.device }
    }

    /// What the handle that began the call stands for.
    #[inline(always)]
    pub fn target<T>(&self) -> *mut T {
        self.target.cast()
    }

    /// The device, which this opens at its first use.
    #[inline(always)]
    pub fn opened(&self) -> Result<&Opened> {
        match self.device().opened.get() {
            Some(opened) => Ok(opened),
            None => self.device().open(self.thread, &Device::default_options()),
        }
    }

    /// Checks a second handle, which must be of the same device.
    #[inline(always)]
    pub fn sibling<T>(&self, handle: Handle, kind: Kind) -> Result<*mut T> {
        match handles::find(handle, kind) {
            Some(object) if ptr::eq(object.device, self.device) => Ok(object.target.cast()),
            Some(_) => Err(error!(INVALID_HANDLE, "the {} is of another device", noun(kind))),
            None => Err(not_live(handle, kind)),
        }
    }

    /// The plugin's stream for some work, which is null for blocking work.
    #[inline(always)]
    pub fn stream(&self, stream: Handle) -> Result<*mut tenon_abi::Stream> {
        if stream == Handle::NULL {
            Ok(ptr::null_mut())
        } else {
            self.sibling(stream, Kind::Stream)
        }
    }

    /// Makes a handle stale, unless another thread just has.
    #[inline(always)]
    pub fn retire(&self, handle: Handle, kind: Kind) -> Result<()> {
        if handles::retire(self.thread, handle) { Ok(()) } else { Err(not_live(handle, kind)) }
    }

    /// False when the thread came here from a kernel, a constructor of an image or a subscriber.
    pub fn is_outermost(&self) -> bool {
        self.entered.0.depth() == 1
    }

    /// Does some work, and tells the subscribers before and after, if there are any.
    #[inline(always)]
    pub fn observe<'a>(
        &'a self,
        describe: impl FnOnce(&'a Device) -> Activity<'a>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if tools::on() { observed(describe(self.device()), work) } else { work() }
    }
}

#[cold]
#[inline(never)]
fn observed(mut activity: Activity<'_>, work: impl FnOnce() -> Result<()>) -> Result<()> {
    activity.id = handles::serial();
    // The same subscribers hear of the end as of the beginning.
    let audience = tools::audience();
    audience.tell(Phase::Begin, activity);
    let result = work();
    activity.status = result.as_ref().err().map_or(tenon_abi::status::OK, Error::status);
    audience.tell(Phase::End, activity);
    result
}

fn noun(kind: Kind) -> String {
    format!("{kind:?}").to_lowercase()
}

#[cold]
pub fn not_live(handle: Handle, kind: Kind) -> Error {
    let needs_init = !matches!(kind, Kind::Program | Kind::Subscriber);
    let noun = noun(kind);
    if needs_init && !session::is_initialised() && platform::all().is_empty() {
        session::uninitialised()
    } else if handle.is(kind) {
        error!(INVALID_HANDLE, "the {noun} handle {:#x} is stale", handle.0)
    } else {
        error!(INVALID_HANDLE, "{:#x} is no {noun} handle", handle.0)
    }
}
