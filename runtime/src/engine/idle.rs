//! Finding out, without blocking, whether all work on a device's streams has finished.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tenon_abi::{ACQUIRE_NO_WAIT, PoolStats, status};

use super::device::{Device, Opened};
use super::handles::{self, Kind};
use super::instance::{Instance, ask};
use super::sync::Deadline;
use super::thread::Thread;

/// Counts the times that the runtime has taken leases for itself, which must not cost a caller one.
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

    /// Whether a probe has run since `ended` was read, and is over now.
    #[cold]
    pub fn waited_out(&self, ended: u32) -> bool {
        let begun = || self.begun.load(Ordering::SeqCst);
        begun() != ended && Deadline::after(Duration::from_secs(1)).wait(|| self.ended() == begun())
    }
}

pub fn is_idle(device: &Device, opened: &Opened, thread: &Thread) -> bool {
    let instance = &device.instance;
    let has_finished = |stream: *mut c_void| {
        let (stream, mut done) = (stream.cast(), 0);
        // SAFETY: the stream is being visited, so its lease lasts.
        match unsafe { ask!(instance, thread, stream_query(opened.raw, stream, &mut done)) } {
            Ok(()) => done != 0,
            Err(error) => error.status() == status::DEVICE_LOST,
        }
    };
    let mut leased = handles::of_device(device).filter(|handle| handle.is(Kind::Stream));
    // A lease that is ending just now is on its way to the pool, where it may not yet be counted.
    leased.all(|stream| handles::visit(stream, has_finished).unwrap_or(false))
        && has_drained(instance, opened, thread)
}

/// A pool need not look at the streams that were released busy until it is asked for a stream and
/// has no idle one. So this asks until none is draining, or the pool shows that they are busy.
fn has_drained(instance: &Instance, opened: &Opened, thread: &Thread) -> bool {
    let pool = || {
        let mut stats = PoolStats::default();
        // SAFETY: the device is open, and `stats` states its size.
        unsafe { ask!(instance, thread, pool_stats(opened.raw, &mut stats)) }.ok().map(|()| stats)
    };
    let Some(before) = pool() else { return false };
    if before.draining == 0 {
        return true;
    }
    opened.probes.begun.fetch_add(1, Ordering::SeqCst);
    let mut taken = Vec::new();
    while taken.len() < before.streams.min(opened.options.stream_limit) as usize
        && pool().is_some_and(|now| now.draining != 0 && now.streams == before.streams)
    {
        let (flags, mut raw) = (ACQUIRE_NO_WAIT, ptr::null_mut());
        // SAFETY: the device is open, and `raw` is writable.
        match unsafe { ask!(instance, thread, stream_acquire(opened.raw, flags, &mut raw)) } {
            Ok(()) if !raw.is_null() => taken.push(raw),
            _ => break,
        }
    }
    // Before the releases, since a pool may count any stream as draining once it is given back.
    let drained = pool().is_some_and(|now| now.draining == 0);
    for raw in taken {
        // SAFETY: the lease is ours.
        drop(unsafe { ask!(instance, thread, stream_release(opened.raw, raw)) });
    }
    opened.probes.ended.fetch_add(1, Ordering::SeqCst);
    drained
}
