//! The slots for the pool, streams and events.

use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use tenon_abi::{self as abi, Status, status};

use super::{fill_sized, leased, null, object, with_device, with_working_device};
use crate::error::known_flags;
use crate::live::Kind;
use crate::open::{Open, Tracked};
use crate::pool::Handle;
use crate::{Device, Error, Result};

unsafe fn tracked<'a, D: Device>(event: *mut abi::Event) -> Result<&'a Tracked<D::Event>> {
    // SAFETY: `event_create` made the handle from this type.
    unsafe { object(event, "event") }
}

/// The plugin's event, if it has a time or will have one.
unsafe fn measurable<'a, D: Device>(event: *mut abi::Event, role: &str) -> Result<&'a D::Event> {
    // SAFETY: the handle is a slot's own argument.
    let why = match unsafe { tracked::<D>(event) }? {
        Tracked { timed: false, .. } => "was made without EVENT_TIMING",
        Tracked { recorded, .. } if !recorded.load(Acquire) => "has never been recorded",
        Tracked { event, .. } => return Ok(event),
    };
    Err(Error::new(status::INVALID_ARGUMENT, format_args!("the {role} event {why}")))
}

pub(super) unsafe extern "C" fn acquire<D: Device>(
    device: *mut abi::Device,
    flags: u32,
    stream: *mut *mut abi::Stream,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            known_flags(flags, abi::ACQUIRE_NO_WAIT)?;
            let lease = open.pool.acquire(&open.device, flags & abi::ACQUIRE_NO_WAIT == 0)?;
            stream.write(lease.0.as_ptr().cast());
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn release<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_device(device, error, |open: &Open<D>| {
            let stream = NonNull::new(stream.cast()).ok_or_else(|| null("stream"))?;
            open.pool.release(&open.device, Handle(stream));
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn pool_stats<D: Device>(
    device: *mut abi::Device,
    stats: *mut abi::PoolStats,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe { with_device(device, error, |open: &Open<D>| fill_sized(stats, &open.stats())) }
}

pub(super) unsafe extern "C" fn query<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    done: *mut u32,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            done.write(open.device.query_stream(&leased::<D>(stream)?.stream)?.into());
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn sync<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            leased::<D>(stream)?.sync(|on| open.device.sync_stream(on))
        })
    }
}

pub(super) unsafe extern "C" fn wait_event<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    event: *mut abi::Event,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            let event = &tracked::<D>(event)?.event;
            leased::<D>(stream)?.queue(|on| open.device.wait_event(on, event))
        })
    }
}

pub(super) unsafe extern "C" fn event_create<D: Device>(
    device: *mut abi::Device,
    flags: u32,
    event: *mut *mut abi::Event,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            known_flags(flags, if open.agreed.minor >= 1 { abi::EVENT_TIMING } else { 0 })?;
            let (timed, device) = (flags & abi::EVENT_TIMING != 0, &open.device);
            let made = if timed { device.create_timed_event() } else { device.create_event() }?;
            let made = Tracked { timed, recorded: AtomicBool::new(false), event: made };
            event.write(open.keep(Kind::Event, made)?);
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn event_destroy<D: Device>(
    device: *mut abi::Device,
    event: *mut abi::Event,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe { with_device(device, error, |open: &Open<D>| open.discard(Kind::Event, event)) }
}

pub(super) unsafe extern "C" fn event_record<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    event: *mut abi::Event,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            let Tracked { event, recorded, .. } = tracked::<D>(event)?;
            leased::<D>(stream)?.queue(|on| open.device.record_event(on, event))?;
            recorded.store(true, Release);
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn event_query<D: Device>(
    device: *mut abi::Device,
    event: *mut abi::Event,
    done: *mut u32,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            done.write(open.device.query_event(&tracked::<D>(event)?.event)?.into());
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn event_sync<D: Device>(
    device: *mut abi::Device,
    event: *mut abi::Event,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            open.device.sync_event(&tracked::<D>(event)?.event)
        })
    }
}

pub(super) unsafe extern "C" fn event_elapsed<D: Device>(
    device: *mut abi::Device,
    start: *mut abi::Event,
    end: *mut abi::Event,
    nanoseconds: *mut i64,
    error: *mut abi::Error,
) -> Status {
    let pending = || Error::new(status::WOULD_BLOCK, "an event is still pending");
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            let (start, end) = (measurable::<D>(start, "start")?, measurable::<D>(end, "end")?);
            nanoseconds.write(open.device.elapsed(start, end)?.ok_or_else(pending)?);
            Ok(())
        })
    }
}
