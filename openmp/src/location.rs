//! The memory that a routine is given, on any device or on the host, and copies and fills of it.

use std::ffi::c_int;
use std::ptr;

use tenon_abi::extension::{COPY_ON_DEVICE, COPY_TO_DEVICE, COPY_TO_HOST, StridedDesc};
use tenon_abi::status;
use tenon_capi_client::{Stream, call};
use tenon_capi_sys::{self as sys, MEMORY_FOREIGN, MEMORY_GLOBAL, MEMORY_REGISTERED};
use tenon_openmp_mapping::Memory;

use crate::device::Device;
use crate::foreign::{self, Owner};
use crate::memory::watched;
use crate::ompt::{self, Operation, Side};
use crate::report::warn;
use crate::{discovery, info, select};

/// What passes through the host does so in pieces of this size.
const PIECE: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// Nothing if the host can address it.
    device: Option<&'static Device>,
    address: usize,
    /// The runtime knows the memory, and so can work on it within the device.
    is_known: bool,
}

/// The other devices of a plugin, whose memory a program may give with this one's number.
fn siblings(device: &Device) -> impl Iterator<Item = &'static Device> {
    let is_sibling = |other: &&Device| {
        other.plugin == device.plugin && other.number != device.number && !device.shares_memory()
    };
    discovery::known().iter().copied().filter(is_sibling)
}

/// Fails if the bytes at `address`, which is at an offset from `pointer`, pass the end of an
/// allocation or variable that the runtime knows.
pub fn check_bounds(
    device: &Device,
    pointer: u64,
    address: u64,
    length: usize,
) -> Result<(), String> {
    // The pointer may lie in other memory, as the base of a section does, but not in a variable.
    let range_on = |device: &Device| match [pointer, address].map(|at| device.handle.find(at, 0)) {
        [Some(of_pointer), _] if of_pointer.kind == MEMORY_GLOBAL => Some(of_pointer),
        [of_pointer, of_address] => of_address.or(of_pointer),
    };
    let range = range_on(device).or_else(|| siblings(device).find_map(range_on));
    // These two kinds may be only a part of their allocation.
    let Some(range) = range.filter(|it| !matches!(it.kind, MEMORY_FOREIGN | MEMORY_REGISTERED))
    else {
        return Ok(());
    };
    let end = address.wrapping_sub(range.start).saturating_add(length as u64);
    if end > range.length {
        let (length, start) = (range.length, range.start);
        return Err(format!("the range passes the end of the {length} bytes at {start:#x}"));
    }
    Ok(())
}

impl Location {
    fn on_host(address: usize) -> Self {
        Self { device: None, address, is_known: false }
    }

    /// The place at an offset from a routine's pointer. Gives nothing, with a warning, if there is
    /// none, or it is known not to have `length` bytes.
    pub fn new(
        routine: &str,
        pointer: usize,
        offset: usize,
        length: usize,
        number: c_int,
    ) -> Option<Self> {
        let device = select::for_routine(routine, number)?;
        let address = pointer.wrapping_add(offset);
        let found = match device {
            _ if pointer == 0 => Err("a pointer is null".into()),
            None => Ok(Self::on_host(address)),
            Some(device) => check_bounds(device, pointer as u64, address as u64, length)
                .map(|()| Self::on_device(routine, device, pointer as u64, address)),
        };
        found.map_err(|why| warn(format_args!("{routine}: {why}"))).ok()
    }

    fn on_device(routine: &str, device: &'static Device, pointer: u64, address: usize) -> Self {
        let known = |device| Self { device: Some(device), address, is_known: true };
        let is_owner = |device: &Device| foreign::owner(device, address as u64) == Owner::Runtime;
        let owner = foreign::owner(device, address as u64);
        if owner == Owner::Runtime
            || device.handle.find(pointer, 0).is_some() && owner != Owner::Host
        {
            return known(device);
        }
        if let Some(other) = siblings(device).find(|it| is_owner(it)) {
            let (owner, stated) = (other.number, device.number);
            warn(format_args!(
                "{routine}: memory of device {owner} was given as device {stated}'s"
            ));
            return known(other);
        }
        Self { device: (owner == Owner::Driver).then_some(device), address, is_known: false }
    }

    pub fn plus(self, offset: usize) -> Self {
        Self { address: self.address.wrapping_add(offset), ..self }
    }

    /// Copies bytes to here, as `memmove` does.
    ///
    /// # Safety
    /// Each range that the runtime does not know is valid.
    pub unsafe fn copy_from(self, from: Self, length: usize) -> Result<(), String> {
        let range =
            |at: usize| at.checked_add(length).map(|end| at..end).ok_or("the size is too large");
        let (to_range, from_range) = (range(self.address)?, range(from.address)?);
        let (to_address, from_address) = (self.address as u64, from.address as u64);
        let overlap = to_address.abs_diff(from_address) < length as u64;
        // SAFETY: the caller's promise.
        unsafe {
            match (self.device, from.device) {
                _ if length == 0 => Ok(()),
                (None, None) => {
                    ptr::copy(from.address as *const u8, self.address as *mut u8, length);
                    Ok(())
                }
                (Some(device), None) => {
                    watched(device, |it| it.copy_to_device(from_range, to_address))
                        .map_err(|it| it.to_string())
                }
                (None, Some(device)) => {
                    watched(device, |it| it.copy_to_host(to_range, from_address))
                        .map_err(|it| it.to_string())
                }
                (Some(to), Some(source))
                    if self.is_known
                        && from.is_known
                        && if ptr::eq(to, source) { !overlap } else { to.uses_streams() } =>
                {
                    let peer = (source.handle, from_address);
                    let copy = || to.handle.copy_peer(Stream::BLOCKING, to_address, peer, length);
                    let sides = || (Side(from_address, source.number), Side(to_address, to.number));
                    watched(to, |it| it.observed(Operation::FromDevice, sides, length, copy))
                        .map_err(|error| error.message)
                }
                _ => self.copy_through_host(from, length),
            }
        }
    }

    /// Copies rows of `row` bytes in one call, or gives `None` if they must be copied one by one.
    /// Each of the slices and the rows has a count, a pitch here, and a pitch at the source.
    ///
    /// # Safety
    /// As for [`copy_from`](Self::copy_from).
    pub unsafe fn copy_rows_from(
        self,
        from: Self,
        row: usize,
        [slices, rows]: [[usize; 3]; 2],
    ) -> Option<Result<(), String>> {
        let (device, direction) = match (self.device, from.device) {
            // Those who watch are told of each row.
            _ if ompt::has_tool() || info::wants(info::COPIES) => return None,
            (Some(device), None) => (device, COPY_TO_DEVICE),
            (None, Some(device)) => (device, COPY_TO_HOST),
            (Some(device), Some(source)) if ptr::eq(device, source) => (device, COPY_ON_DEVICE),
            _ => return None,
        };
        let desc = StridedDesc {
            direction,
            to: self.address as u64,
            from: from.address as u64,
            extent: [row, rows[0], slices[0]].map(|it| it as u64),
            to_pitch: [rows[1], slices[1]].map(|it| it as u64),
            from_pitch: [rows[2], slices[2]].map(|it| it as u64),
            ..Default::default()
        };
        // SAFETY: the caller's promise; the runtime checks the device's ranges.
        match call(|error| unsafe {
            sys::tenon_copy_strided(device.handle.0, ptr::null_mut(), &desc, error)
        }) {
            // The rows may overlap, or be in memory that the runtime does not know.
            Err(error) if error.status == status::INVALID_ARGUMENT => None,
            copied => Some(copied.map_err(|error| device.failed(error))),
        }
    }

    unsafe fn copy_through_host(self, from: Self, length: usize) -> Result<(), String> {
        // Refused as a whole, rather than when some pieces have been written. `check_bounds` has
        // not looked at registered memory.
        for side in [self, from].iter().filter(|side| side.is_known) {
            if side.device.is_some_and(|it| it.handle.find(side.address as u64, length).is_none()) {
                return Err(format!("{length} bytes at {:#x} overrun their buffer", side.address));
            }
        }
        let mut buffer = vec![0_u8; length.min(PIECE)];
        let between = Self::on_host(buffer.as_mut_ptr() as usize);
        let copy_piece = |done: usize| {
            let piece = PIECE.min(length - done);
            // SAFETY: the caller's promise, and the buffer holds a piece.
            unsafe {
                between.copy_from(from.plus(done), piece)?;
                self.plus(done).copy_from(between, piece)
            }
        };
        // Where the ranges overlap, no piece may be overwritten before it is read.
        let mut starts = (0..length).step_by(PIECE);
        if self.address > from.address {
            starts.rev().try_for_each(copy_piece)
        } else {
            starts.try_for_each(copy_piece)
        }
    }

    /// Sets bytes from here on.
    ///
    /// # Safety
    /// As for [`copy_from`](Self::copy_from).
    pub unsafe fn fill(self, value: u8, length: usize) -> Result<(), String> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.device {
                None => {
                    ptr::write_bytes(self.address as *mut u8, value, length);
                    Ok(())
                }
                Some(device) if self.is_known => {
                    let filled =
                        device.handle.fill(Stream::BLOCKING, self.address as u64, value, length);
                    filled.map_err(|error| device.failed(error))
                }
                Some(_) => {
                    let buffer = vec![value; length.min(PIECE)];
                    let source = Self::on_host(buffer.as_ptr() as usize);
                    let fill_piece =
                        |done| self.plus(done).copy_from(source, PIECE.min(length - done));
                    (0..length).step_by(PIECE).try_for_each(fill_piece)
                }
            }
        }
    }
}
