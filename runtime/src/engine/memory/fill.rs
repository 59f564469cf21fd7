//! Fills, with a byte or with a pattern.

use std::ffi::c_void;

use tenon_abi::extension::PatternFill;

use super::{check, copy_on_device, copy_to_device, work};
use crate::Result;
use crate::engine::call::{Call, call_device};
use crate::engine::handles::{Handle, Kind};
use crate::engine::stream::destination::Destination;
use crate::engine::tools::ActivityKind::Fill;
use crate::engine::{heap, stream, thread};
use crate::error::error;

/// # Safety
///
/// The range stays live until the work has finished.
pub unsafe fn fill(device: Handle, stream: Handle, to: u64, value: u8, length: u64) -> Result<()> {
    let call = Call::begin_work(thread::current(), device, Kind::Device)?;
    let (open, on) = (call.open_device()?, Destination::new(&call, stream)?);
    let range = check::device_range(&call, open, to, length)?;
    call.observe(
        |device| work(device, Fill, stream, [to, 0, length]),
        // SAFETY: the handles and the range are checked; the caller vouches for the rest.
        || unsafe { call_device!(call, open, fill(on.raw, to, value, length)) },
    )?;
    on.queued(&call, range.module);
    Ok(())
}

/// # Safety
///
/// As for [`fill`].
pub unsafe fn fill_pattern(
    device: Handle,
    stream: Handle,
    to: u64,
    pattern: &[u8],
    length: u64,
) -> Result<()> {
    let call = Call::begin_work(thread::current(), device, Kind::Device)?;
    let (open, on) = (call.open_device()?, Destination::new(&call, stream)?);
    let (bytes, each) = (pattern.as_ptr().cast::<c_void>(), pattern.len() as u64);
    if each == 0 {
        return Err(error!(INVALID_ARGUMENT, "the pattern is empty"));
    }
    if !length.is_multiple_of(each) {
        return Err(error!(
            INVALID_ARGUMENT,
            "{length} bytes are no whole number of {each}-byte patterns"
        ));
    }
    if length == 0 || pattern.iter().all(|&byte| byte == pattern[0]) {
        // SAFETY: the caller's promises are passed on.
        return unsafe { fill(device, stream, to, pattern[0], length) };
    }
    let range = check::device_range(&call, open, to, length)?;
    let table = call.device().instance.offered::<PatternFill>()?;
    // SAFETY: the handles and the range are checked; the caller vouches for the rest.
    let queue = || unsafe {
        match table {
            Some(table) => {
                call_device!(call, open, table.fill_pattern(on.raw, to, bytes, each, length))
            }
            None => fill_by_doubling(device, stream, to, pattern, length),
        }
    };
    let result = call.observe(|device| work(device, Fill, stream, [to, 0, length]), queue);
    // A failure may leave a part queued.
    on.queued(&call, range.module);
    result
}

/// Uploads the pattern once, and then copies the filled part over the next until all is filled.
///
/// # Safety
///
/// As for [`fill`].
unsafe fn fill_by_doubling(
    device: Handle,
    stream: Handle,
    to: u64,
    pattern: &[u8],
    length: u64,
) -> Result<()> {
    // Copied, since on some devices the pattern may lie in the range that is to be filled.
    let mut own = Vec::new();
    own.try_reserve_exact(pattern.len()).map_err(|_| heap::exhausted())?;
    own.extend_from_slice(pattern);
    // The upload is blocking, since the pattern does not outlast this call.
    stream::sync_unless_null(stream)?;
    let mut filled = own.len() as u64;
    // SAFETY: the upload is blocking, and the caller keeps the range.
    unsafe {
        copy_to_device(device, Handle::NULL, to, own.as_ptr().cast(), filled)?;
        while filled < length {
            let more = filled.min(length - filled);
            copy_on_device(device, stream, to + filled, to, more)?;
            filled += more;
        }
    }
    Ok(())
}
