//! Finding out, without blocking, whether all work on a device's streams has finished.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tenon_abi::{ACQUIRE_NO_WAIT, PoolStats, Stream};

use super::has_finished;
use crate::engine::device::{Device, OpenDevice};
use crate::engine::instance::{Instance, call_slot};
use crate::engine::sync::Deadline;
use crate::engine::{handles, thread};

/// Counts the runs of `has_drained`, which takes leases. An application's acquire that fails during
/// one is tried again, so that it never finds the pool exhausted by the runtime.
#[derive(Default)]
pub struct Probes {
    begun: AtomicU32,
    ended: AtomicU32,
}

impl Probes {
    #[inline(always)]
    pub fn ended(&self) -> u32 {
        self.ended.load(Ordering::SeqCst)
    }

    /// If a probe has run since [`Self::ended`] gave this count, waits for it to end and gives true.
    #[cold]
    pub fn wait_if_any_since(&self, ended: u32) -> bool {
        let begun = || self.begun.load(Ordering::SeqCst);
        begun() != ended && Deadline::after(Duration::from_secs(1)).wait(|| self.ended() == begun())
    }
}

pub fn is_idle(device: &Device, open: &OpenDevice) -> bool {
    let (instance, thread) = (&device.instance, thread::current());
    let is_stream_idle = |stream: *mut Stream| {
        // SAFETY: the stream is pinned, so its lease lasts.
        has_finished(|done| unsafe {
            call_slot!(instance, thread, stream_query(open.raw, stream, done))
        })
    };
    // A stream whose lease is ending counts as busy: the pool may not know of it yet.
    handles::streams_of(device).all(|(handle, slot)| {
        slot.while_pinned(handle, || is_stream_idle(slot.target().cast())).unwrap_or(false)
    }) && has_drained(instance, open)
}

/// Whether the streams that were released busy are idle now.
///
/// A pool need not look at those until it is asked for a stream and has no idle one. So this takes
/// leases until none is draining, or until the pool refuses or makes a new stream.
fn has_drained(instance: &Instance, open: &OpenDevice) -> bool {
    let thread = thread::current();
    let pool = || {
        let mut stats = PoolStats::default();
        // SAFETY: the device is open, and `stats` states its size.
        let result = unsafe { call_slot!(instance, thread, pool_stats(open.raw, &raw mut stats)) };
        result.ok().map(|()| stats)
    };
    let Some(before) = pool() else { return false };
    if before.draining == 0 {
        return true;
    }
    let (most, mut leases) = (before.streams.min(open.options.stream_limit) as usize, Vec::new());
    if leases.try_reserve_exact(most).is_err() {
        return false;
    }
    open.probes.begun.fetch_add(1, Ordering::SeqCst);
    while leases.len() < most
        && pool().is_some_and(|now| now.draining != 0 && now.streams == before.streams)
    {
        let (flags, mut raw) = (ACQUIRE_NO_WAIT, ptr::null_mut());
        // SAFETY: the device is open, and `raw` is writable.
        match unsafe { call_slot!(instance, thread, stream_acquire(open.raw, flags, &raw mut raw)) }
        {
            Ok(()) if !raw.is_null() => leases.push(raw),
            _ => break,
        }
    }
    // Before the releases, since a pool may count any stream as draining once it is given back.
    let drained = pool().is_some_and(|now| now.draining == 0);
    for raw in leases {
        // SAFETY: the lease is ours.
        drop(unsafe { call_slot!(instance, thread, stream_release(open.raw, raw)) });
    }
    open.probes.ended.fetch_add(1, Ordering::SeqCst);
    drained
}
