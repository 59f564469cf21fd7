//! Host callbacks: functions that run in a stream's order.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};

use tenon_abi::extension::{HostCallback, HostFn};

use super::destination::Destination;
use crate::Result;
use crate::engine::call::{Call, call_device};
use crate::engine::handles::{Handle, Kind};
use crate::engine::module::ModuleId;
use crate::engine::sync::{Arc, lock};
use crate::engine::tools::{Activity, ActivityKind};
use crate::engine::{heap, thread};

type Function = Box<dyn FnOnce() + Send>;

struct Callback {
    function: UnsafeCell<Option<Function>>,
    finished: AtomicBool,
}

// SAFETY: only the one run of the callback touches the function.
unsafe impl Sync for Callback {}

/// A device's callbacks. The device owns them, since on a lost device they may never run.
#[derive(Default)]
pub struct Callbacks(Vec<Arc<Callback>>);

impl Callbacks {
    fn add(&mut self, callback: &Arc<Callback>) -> Result<()> {
        // Sweeping only when full, and then leaving as much room as is used, keeps this linear.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|callback| !callback.finished.load(Ordering::Acquire));
            self.0.try_reserve(self.0.len() + 1).map_err(|_| heap::exhausted())?;
        }
        self.0.push(Arc::clone(callback));
        Ok(())
    }
}

/// Has a function called in a stream's order. It must not unwind.
pub fn enqueue_callback(stream: Handle, function: impl FnOnce() + Send + 'static) -> Result<()> {
    let call = Call::begin_work(thread::current(), stream, Kind::Stream)?;
    let table = call.device().instance.offered::<HostCallback>()?;
    call.observe(
        |device| Activity { stream, ..device.activity(ActivityKind::Callback) },
        || match table {
            Some(table) => {
                heap::require(heap::ONE_RECORD + size_of_val(&function))?;
                enqueue(&call, &table, Box::new(function))
            }
            None => super::sync(stream).map(|()| run(function)),
        },
    )
}

fn enqueue(call: &Call, table: &HostCallback, function: Function) -> Result<()> {
    let (open, on) = (call.open_device()?, Destination::of(call));
    let function = UnsafeCell::new(Some(function));
    let callback = Arc::new(Callback { function, finished: AtomicBool::new(false) });
    lock(&open.callbacks).add(&callback)?;
    let (entry, data): (HostFn, *mut c_void) = (entry, Arc::as_ptr(&callback).cast_mut().cast());
    on.before_long_work(call, ModuleId::NONE);
    // SAFETY: the stream is live, and the device keeps the callback until it has run or cannot.
    let result = unsafe { call_device!(call, open, table.callback_enqueue(on.raw, entry, data)) };
    match result {
        Ok(()) => on.queued(call, ModuleId::NONE),
        // SAFETY: the plugin has not queued it.
        Err(_) => unsafe { callback.finish(drop) },
    }
    result
}

unsafe extern "C" fn entry(callback: *mut c_void) {
    // SAFETY: `enqueue` passed this, and the plugin runs it once.
    unsafe { (*callback.cast::<Callback>()).finish(run) };
}

impl Callback {
    /// # Safety
    ///
    /// It is called once.
    unsafe fn finish(&self, consume: fn(Function)) {
        // SAFETY: nothing else touches the function.
        unsafe { &mut *self.function.get() }.take().map(consume);
        // The last use: another thread may free the callback after this.
        self.finished.store(true, Ordering::Release);
    }
}

/// Runs a callback, during which this thread's calls fail. A driver would deadlock on them.
fn run(function: impl FnOnce()) {
    let in_callback = &thread::current().in_callback;
    let before = in_callback.replace(true);
    function();
    in_callback.set(before);
}
