//! The tables and slots of the standard extensions that came with ABI 1.2.

use std::ffi::c_void;
use std::ptr;

use tenon_abi::extension::{self as tables, HostFn, StridedDesc};
use tenon_abi::{self as abi, Status, status};

use super::memory::transfer;
use super::{leased, object, pooled, sized, with_device, with_working_device};
use crate::error::known_flags;
use crate::live::Kind;
use crate::open::Open;
use crate::wait::OnFailure;
use crate::{
    Callback, DeviceLimits, Error, HostCallback, HostMemory, Limit, ManagedMemory, PatternFill,
    PeerCopy, Result, Strided, StridedCopy,
};

/// Defines a function that gives an extension's table. The table has the name of the trait, and
/// each slot that of its function. A slot that is left out fails the build.
macro_rules! tables {
    ($($function:ident: $name:ident { $($slot:ident),* })*) => {$(
        pub(crate) fn $function<D: $name>() -> &'static tables::$name {
            const {
                &tables::$name {
                    size: size_of::<tables::$name>() as u32,
                    reserved: 0,
                    $($slot: Some($slot::<D>)),*
                }
            }
        }
    )*};
}

tables! {
    host_memory: HostMemory { host_register, host_unregister, device_address }
    peer_copy: PeerCopy { copy_peer }
    host_callback: HostCallback { callback_enqueue }
    managed_memory: ManagedMemory { managed_alloc, managed_free }
    strided_copy: StridedCopy { copy_strided }
    pattern_fill: PatternFill { fill_pattern }
    device_limits: DeviceLimits { limit_get, limit_set }
}

#[cold]
fn invalid(why: impl std::fmt::Display) -> Error {
    Error::new(status::INVALID_ARGUMENT, why)
}

unsafe extern "C" fn host_register<D: HostMemory>(
    device: *mut abi::Device,
    start: *mut c_void,
    length: u64,
    flags: u32,
    error: *mut abi::Error,
) -> Status {
    let address = start.expose_provenance() as u64;
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            known_flags(flags, 0)?;
            if length == 0 || start.is_null() {
                return Err(invalid(format_args!("cannot register {length} bytes at {start:p}")));
            }
            if open.owns(Kind::Registration, address) {
                return Err(invalid(format_args!("{start:p} is already registered")));
            }
            open.device.register_host(start.cast(), length as usize)?;
            open.own(Kind::Registration, address, length).map(drop)
        })
    }
}

unsafe extern "C" fn host_unregister<D: HostMemory>(
    device: *mut abi::Device,
    start: *mut c_void,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe { with_device(device, error, |open: &Open<D>| open.discard(Kind::Registration, start)) }
}

/// # Safety
///
/// The range is registered with the device, and no unfinished work uses it.
pub(crate) unsafe fn end_registration<D: HostMemory>(
    device: &D,
    address: u64,
    length: u64,
) -> Result<()> {
    let start = ptr::with_exposed_provenance_mut(address as usize);
    // SAFETY: the caller vouches for the range.
    unsafe { device.unregister_host(start, length as usize) }
}

unsafe extern "C" fn device_address<D: HostMemory>(
    device: *mut abi::Device,
    host: *const c_void,
    address: *mut u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            address.write(open.device.device_address(host.cast())?);
            Ok(())
        })
    }
}

#[allow(clippy::too_many_arguments)]
unsafe extern "C" fn copy_peer<D: PeerCopy>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    to_device: *mut abi::Device,
    to: u64,
    from_device: *mut abi::Device,
    from: u64,
    length: u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        transfer(device, stream, length, error, |own: &D, stream, length| {
            if (device == to_device) == (device == from_device) {
                return Err(invalid("a peer copy is between the stream's device and another"));
            }
            let target: &Open<D> = object(to_device, "device")?;
            let source: &Open<D> = object(from_device, "device")?;
            let peer = if device == to_device { source } else { target };
            if peer.is_lost() {
                return Err(Error::new(status::FAILED, "the other device of the copy is lost"));
            }
            own.copy_peer(stream, (&target.device, to), (&source.device, from), length)
        })
    }
}

unsafe extern "C" fn callback_enqueue<D: HostCallback>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    function: HostFn,
    data: *mut c_void,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            leased::<D>(stream)?
                .queue(|on| open.device.enqueue_callback(on, Callback { function, data }))
        })
    }
}

unsafe extern "C" fn managed_alloc<D: ManagedMemory>(
    device: *mut abi::Device,
    length: u64,
    flags: u32,
    address: *mut u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            known_flags(flags, 0)?;
            address.write(match length {
                0 => 0,
                _ => {
                    open.own(Kind::ManagedMemory, open.device.allocate_managed(length)?, length)?
                }
            });
            Ok(())
        })
    }
}

unsafe extern "C" fn managed_free<D: ManagedMemory>(
    device: *mut abi::Device,
    address: u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe { with_device(device, error, |open: &Open<D>| open.free(Kind::ManagedMemory, address)) }
}

unsafe extern "C" fn copy_strided<D: StridedCopy>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    desc: *const StridedDesc,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            let Some(copy) = Strided::read(&sized(desc)?)? else { return Ok(()) };
            open.submit(pooled::<D>(stream), OnFailure::PartQueued, |on| {
                open.device.copy_strided(on, &copy)
            })
        })
    }
}

unsafe extern "C" fn fill_pattern<D: PatternFill>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    to: u64,
    pattern: *const c_void,
    pattern_length: u64,
    length: u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            if length == 0 {
                return Ok(());
            }
            if pattern.is_null() || length.checked_rem(pattern_length) != Some(0) {
                return Err(invalid(format_args!(
                    "cannot fill {length} bytes with a pattern of {pattern_length} at {pattern:p}"
                )));
            }
            let pattern = std::slice::from_raw_parts(pattern.cast(), pattern_length as usize);
            open.submit(pooled::<D>(stream), OnFailure::PartQueued, |on| {
                open.device.fill_pattern(on, to, pattern, length as usize)
            })
        })
    }
}

fn known_limit(limit: u32) -> Result<Limit> {
    match limit {
        tables::LIMIT_STACK_SIZE => Ok(Limit::StackSize),
        tables::LIMIT_HEAP_SIZE => Ok(Limit::HeapSize),
        _ => Err(Error::new(status::UNSUPPORTED, format_args!("unknown limit {limit}"))),
    }
}

unsafe extern "C" fn limit_get<D: DeviceLimits>(
    device: *mut abi::Device,
    limit: u32,
    value: *mut u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            value.write(open.device.limit(known_limit(limit)?)?);
            Ok(())
        })
    }
}

unsafe extern "C" fn limit_set<D: DeviceLimits>(
    device: *mut abi::Device,
    limit: u32,
    value: u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_working_device(device, error, |open: &Open<D>| {
            open.device.set_limit(known_limit(limit)?, value)
        })
    }
}
