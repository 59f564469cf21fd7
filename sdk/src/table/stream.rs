//! The slots for the pool, streams and events.

use std::ptr::NonNull;

use tenon_abi::{self as abi, Status};

use super::{fill_sized, null, object, with_device, with_working_device};
use crate::Device;
use crate::error::known_flags;
use crate::live::Kind;
use crate::open::Open;
use crate::pool::Handle;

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
            let leased = open.pool.acquire(&open.device, flags & abi::ACQUIRE_NO_WAIT == 0)?;
            stream.write(leased.0.as_ptr().cast());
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
            done.write(open.device.query_stream(object(stream, "stream")?)?.into());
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
            open.device.sync_stream(object(stream, "stream")?)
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
            open.device.wait_event(object(stream, "stream")?, object(event, "event")?)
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
            known_flags(flags, 0)?;
            event.write(open.keep(Kind::Event, open.device.create_event()?));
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
            open.device.record_event(object(stream, "stream")?, object(event, "event")?)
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
            done.write(open.device.query_event(object(event, "event")?)?.into());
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
            open.device.sync_event(object(event, "event")?)
        })
    }
}
