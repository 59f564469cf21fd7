//! What a stream can be asked to do.

use std::slice;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::arena::Arena;
use crate::code::{self, Result, require};
use crate::{Callback, Handle, Point, Shape, State, misuse};

/// One entry of a stream's queue.
#[derive(Debug)]
#[expect(missing_docs, reason = "the fields are addresses and lengths")]
pub enum Work {
    /// Reads host memory as late as it may: when it runs.
    Upload { to: u64, from: u64, length: u64 },
    /// An upload whose source was read during the call.
    Staged { to: u64, bytes: Vec<u8> },
    /// Writes host memory when it runs.
    Download { to: u64, from: u64, length: u64 },
    /// Copies within device memory.
    Copy { to: u64, from: u64, length: u64 },
    /// Repeats the first `width` bytes of a value.
    Fill { to: u64, value: u32, width: u64, length: u64 },
    /// Runs the host build of a kernel, which is at the offset `entry` in its module.
    Launch { module: Handle, entry: u64, shape: Shape, arguments: Vec<u8> },
    /// Calls the host.
    Callback(Callback),
    /// Holds up the stream until another has reached a point.
    Wait(Point),
    /// Notes the time.
    Record(Arc<OnceLock<Instant>>),
}

impl Work {
    /// Sets `count` elements of `width` bytes.
    pub fn fill(to: u64, value: impl Into<u32>, width: u64, count: u64) -> Self {
        Self::Fill { to, value: value.into(), width, length: width * count }
    }

    /// Whether it only orders or times other work.
    pub(crate) fn is_marker(&self) -> bool {
        matches!(self, Self::Wait(_) | Self::Record(_))
    }

    /// The addresses that it uses. For a kernel, that is any argument that may be one.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = u64> {
        let (ends, arguments): (_, &[u8]) = match *self {
            Self::Upload { to, from, .. }
            | Self::Download { to, from, .. }
            | Self::Copy { to, from, .. } => ([to, from], &[]),
            Self::Staged { to, .. } | Self::Fill { to, .. } => ([to, 0], &[]),
            Self::Launch { ref arguments, .. } => ([0, 0], arguments),
            Self::Callback(_) | Self::Wait(_) | Self::Record(_) => ([0, 0], &[]),
        };
        ends.into_iter().chain(arguments.as_chunks().0.iter().copied().map(u64::from_ne_bytes))
    }

    /// Checks the ranges, and says whether there is anything to do.
    pub(crate) fn check(&self, state: &State) -> Result<bool> {
        match *self {
            Self::Upload { length: 0, .. }
            | Self::Download { length: 0, .. }
            | Self::Copy { length: 0, .. }
            | Self::Fill { length: 0, .. } => return Ok(false),
            Self::Upload { to: device, from: host, length }
            | Self::Download { to: host, from: device, length } => {
                state.check_device_range(device, length)?;
                state.check_host_range(host, length)?;
            }
            Self::Copy { to, from, length } => {
                state.check_device_range(to, length)?;
                state.check_device_range(from, length)?;
                if to.abs_diff(from) < length {
                    misuse!("the {length} bytes at {from:#x} and at {to:#x} overlap");
                }
            }
            Self::Fill { to, width, length, .. } => {
                require(to % width == 0, code::INVALID_VALUE)?;
                state.check_device_range(to, length)?;
            }
            Self::Staged { to, ref bytes } => state.check_device_range(to, bytes.len() as u64)?,
            Self::Launch { .. } | Self::Callback(_) | Self::Wait(_) | Self::Record(_) => {}
        }
        Ok(true)
    }

    /// Does a copy or a fill.
    pub(crate) fn transfer(&self, arena: &Arena) {
        let done = match *self {
            Self::Upload { to, from, length } => {
                // SAFETY: the caller lends the source until the work is done. Only the operating
                // system reads it, and that reports memory that has gone.
                arena.write(to, unsafe { slice::from_raw_parts(from as _, length as usize) })
            }
            Self::Download { to, from, length } => {
                // SAFETY: the same, for the destination.
                arena.read(from, unsafe { slice::from_raw_parts_mut(to as _, length as usize) })
            }
            Self::Staged { to, ref bytes } => arena.write(to, bytes),
            Self::Copy { to, from, length } => {
                let mut bytes = vec![0; length as usize];
                arena.read(from, &mut bytes).and_then(|()| arena.write(to, &bytes))
            }
            Self::Fill { to, value, width, length } => {
                arena.fill(to, &value.to_le_bytes()[..width as usize], length)
            }
            Self::Launch { .. } | Self::Callback(_) | Self::Wait(_) | Self::Record(_) => Ok(()),
        };
        if let Err(error) = done {
            misuse!("a copy's host memory was gone when it ran: {error}");
        }
    }
}
