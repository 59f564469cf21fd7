//! Unloading the module of an unregistered program, once its own work has ended.
//!
//! A library's destructor unregisters its program and cannot wait: a kernel may never end, or be the
//! one that called `exit`. So the module is *retired*, which makes its handles stale, and is unloaded
//! by whichever call next finds it unused. It is in use while:
//!
//! - a thread's hazard names it, as during a blocking launch;
//! - it is a stream's pending module; or
//! - one of its *markers* is pending. A marker is an event that follows its work on a stream. One is
//!   recorded only when the stream stops being able to tell: see [`mark_end_of_work`].

use std::ops::Bound;
use std::sync::atomic::Ordering;

use tenon_abi::{Event, Stream};

use super::{Module, ModuleId, Stage};
use crate::Result;
use crate::engine::call::{Call, call_device};
use crate::engine::device::OpenDevice;
use crate::engine::handles::{self, Slot};
use crate::engine::log::log;
use crate::engine::stream::{create_raw_event, has_finished};
use crate::engine::sync::lock;
use crate::engine::{heap, thread};

/// Retires a module. [`collect`] then unloads it.
pub fn retire(call: &Call, open: &OpenDevice, id: ModuleId) {
    if !super::detach(call, open, id) {
        return;
    }
    open.retired_modules.fetch_add(1, Ordering::SeqCst);
    // Without the fence a call could be using it unseen, so it would stay until the device closes.
    if thread::fence_all() {
        with(open, id, |module| module.stage = Stage::Retired);
    }
}

/// Unloads the retired modules that are unused. Unloading may block, so no query comes here.
#[inline(always)]
pub fn collect(call: &Call, open: &OpenDevice) {
    if open.retired_modules.load(Ordering::Relaxed) != 0 {
        collect_retired(call, open);
    }
}

#[cold]
fn collect_retired(call: &Call, open: &OpenDevice) {
    let mut id = ModuleId::NONE;
    while let Some(next) = claim_next(open, id) {
        id = next;
        if is_in_use(call, open, id) {
            with(open, id, |module| module.stage = Stage::Retired);
            continue;
        }
        open.retired_modules.fetch_sub(1, Ordering::SeqCst);
        // SAFETY: its handles are stale, and nothing that began before that is still using it.
        if let Err(error) = unsafe { super::destroy(call, open, id) } {
            log!(LOG_ERROR, "{error}");
        }
    }
}

/// The first retired module after `previous` that no other thread is looking at.
fn claim_next(open: &OpenDevice, previous: ModuleId) -> Option<ModuleId> {
    let mut modules = lock(&open.modules);
    let mut later = modules.range_mut((Bound::Excluded(previous), Bound::Unbounded));
    let (&id, module) = later.find(|(_, module)| module.stage == Stage::Retired)?;
    module.stage = Stage::Claimed;
    Some(id)
}

fn is_in_use(call: &Call, open: &OpenDevice, id: ModuleId) -> bool {
    let has_hazard = || thread::uses().any(|used| used.module == id.0);
    let mark = |slot: &'static Slot| {
        let stream = slot.handle();
        // Checked again under the pin, since the slot may have gone to another stream.
        let mark = || (slot.pending.module() == id).then(|| mark_end_of_work(call, slot, id));
        slot.while_pinned(stream, mark).is_some()
    };
    has_hazard()
        || !handles::slots().filter(|slot| slot.pending.module() == id).all(mark)
        // Again, for a thread that has taken the module out of a stream and is recording its marker.
        || has_hazard()
        || !markers_have_finished(call, open, id)
}

/// Destroys the markers that have finished, and says whether all had.
fn markers_have_finished(call: &Call, open: &OpenDevice, id: ModuleId) -> bool {
    while let Some(marker) = take_finished_marker(call, open, id) {
        // SAFETY: the event is ours alone.
        drop(unsafe { call_device!(call, open, event_destroy(marker)) });
    }
    with(open, id, |module| module.markers.is_empty() && !module.has_unmarked_work) == Some(true)
}

/// Takes a module out of a stream's pending work, and records a marker if that is unfinished.
///
/// This happens when the stream is released or goes on to other long work, and when the module is
/// retired. A stream that has been synced has no pending module, so steady work records nothing.
#[cold]
pub fn mark_end_of_work(call: &Call, slot: &Slot, id: ModuleId) {
    let _hazard = call.protect(id);
    let Ok(open) = call.open_device() else { return };
    let stream: *mut Stream = slot.target().cast();
    // SAFETY: the caller holds the stream, or has pinned it.
    let query = |done| unsafe { call_device!(call, open, stream_query(stream, done)) };
    if slot.pending.take(id)
        && !has_finished(query)
        && let Err(error) = record_marker(call, open, stream, id)
    {
        log!(LOG_WARN, "a module will stay loaded until its device closes: {error}");
        with(open, id, |module| module.has_unmarked_work = true);
    }
}

fn record_marker(call: &Call, open: &OpenDevice, stream: *mut Stream, id: ModuleId) -> Result<()> {
    let reused = take_finished_marker(call, open, id);
    let marker = reused.map_or_else(|| create_raw_event(call, 0), Ok)?;
    // SAFETY: the stream and the event are live, and the event is ours alone.
    unsafe {
        call_device!(call, open, event_record(stream, marker))
            .and_then(|()| keep_marker(open, id, marker))
            .inspect_err(|_| drop(call_device!(call, open, event_destroy(marker))))
    }
}

fn keep_marker(open: &OpenDevice, id: ModuleId, marker: *mut Event) -> Result<()> {
    let keep = |module: &mut Module| {
        module.markers.try_reserve(1).map(|()| module.markers.push_back(marker)).ok()
    };
    with(open, id, keep).flatten().ok_or_else(heap::exhausted)
}

/// Takes the first marker if it has finished, and otherwise moves it to the back.
fn take_finished_marker(call: &Call, open: &OpenDevice, id: ModuleId) -> Option<*mut Event> {
    let marker = with(open, id, |module| module.markers.pop_front())??;
    // SAFETY: the event is live, and ours alone.
    if has_finished(|done| unsafe { call_device!(call, open, event_query(marker, done)) }) {
        return Some(marker);
    }
    if keep_marker(open, id, marker).is_err() {
        with(open, id, |module| module.has_unmarked_work = true);
    }
    None
}

fn with<T>(open: &OpenDevice, id: ModuleId, change: impl FnOnce(&mut Module) -> T) -> Option<T> {
    lock(&open.modules).get_mut(&id).map(change)
}
