//! The routines that copy and fill memory on any device.

use std::ffi::c_int;
use std::ptr;

use tenon_abi::MEMORY_DEVICE;
use tenon_openmp_mapping::Memory;

use super::routines::{FAILURE, SUCCESS, device, status, watched};
use crate::device::Device;
use crate::libomp::{self, Dependence};
use crate::ompt::Operation;
use crate::report::warn;
use crate::{clang, policy, registry};

/// A copy between two devices passes through the host in pieces of this size.
const PIECE: usize = 1 << 20;
const MAX_DIMENSIONS: c_int = 64;

/// An address on a device, or on the host.
#[derive(Clone, Copy)]
struct Location(Option<&'static Device>, usize);

impl Location {
    fn new(routine: &str, pointer: usize, number: c_int) -> Option<Self> {
        let device = device(routine, number)?;
        if pointer == 0 {
            status(routine, Err("a pointer is null".into()));
            return None;
        }
        // A device pointer need not be to the device's memory: a region may have called `malloc`,
        // or memory may be shared or pinned. On the CPU device, that is the process's own memory.
        let holds = |it: &&Device| it.handle.kind_of(pointer as u64, 0) == Some(MEMORY_DEVICE);
        let holder = device.filter(holds);
        if device.is_some()
            && holder.is_none()
            && !policy::memory_is_shared()
            && let Some(other) = registry::devices().iter().find(holds)
        {
            let owner = other.number;
            warn(format_args!(
                "{routine}: memory of device {owner} was given as device {number}'s"
            ));
            return Some(Self(Some(other), pointer));
        }
        Some(Self(holder, pointer))
    }

    fn plus(self, offset: usize) -> Self {
        Self(self.0, self.1.wrapping_add(offset))
    }
}

/// # Safety
/// Each range that is on the host is valid. So too for [`Transfer::run`].
unsafe fn copy(to: Location, from: Location, length: usize) -> Result<(), String> {
    let host = |at: usize| at.checked_add(length).map(|end| at..end).ok_or("the size is too large");
    // SAFETY: the caller's promise.
    unsafe {
        match (to, from) {
            _ if length == 0 => Ok(()),
            (Location(None, to), Location(None, from)) => {
                ptr::copy(from as *const u8, to as *mut u8, length);
                Ok(())
            }
            (Location(Some(device), to), Location(None, from)) => {
                let from = host(from)?;
                watched(device, |it| it.copy_to_device(from, to as u64)).map_err(|e| e.to_string())
            }
            (Location(None, to), Location(Some(device), from)) => {
                let to = host(to)?;
                watched(device, |it| it.copy_to_host(to, from as u64)).map_err(|e| e.to_string())
            }
            (Location(Some(a), to), Location(Some(b), from)) if ptr::eq(a, b) => watched(a, |it| {
                let sides = (it.on_device(from as u64), it.on_device(to as u64));
                let copy = || a.handle.copy_within(to as u64, from as u64, length);
                it.observed(Operation::FromDevice, sides, length, copy)
            }),
            _ => {
                let mut buffer = vec![0_u8; length.min(PIECE)];
                let between = Location(None, buffer.as_mut_ptr() as usize);
                (0..length).step_by(PIECE).try_for_each(|done| {
                    let piece = PIECE.min(length - done);
                    copy(between, from.plus(done), piece)?;
                    copy(to.plus(done), between, piece)
                })
            }
        }
    }
}

/// A copy whose arguments have been checked and taken.
struct Transfer {
    routine: &'static str,
    to: Location,
    from: Location,
    /// The bytes of each contiguous row.
    row: usize,
    /// The other dimensions, outermost first: a count, and the destination's and source's pitches.
    outer: Vec<[usize; 3]>,
}

/// The arguments that describe one side of a rectangular copy.
struct Array {
    pointer: usize,
    offsets: *const usize,
    dimensions: *const usize,
    device: c_int,
}

impl Transfer {
    fn linear(
        routine: &'static str,
        length: usize,
        sides: [(usize, usize, c_int); 2],
    ) -> Option<Self> {
        let [to, from] = sides.map(|(pointer, offset, number)| {
            Some(Location::new(routine, pointer, number)?.plus(offset))
        });
        Some(Self { routine, to: to?, from: from?, row: length, outer: Vec::new() })
    }

    /// # Safety
    /// Each array is null or has `count` elements.
    unsafe fn rectangular(
        routine: &'static str,
        element: usize,
        count: c_int,
        volume: *const usize,
        sides: [Array; 2],
    ) -> Option<Self> {
        let refuse = |why: &str| _ = status(routine, Err(why.into()));
        let count = if (1..=MAX_DIMENSIONS).contains(&count) { count as usize } else { 0 };
        // SAFETY: the caller's promise.
        let list = |start| unsafe { clang::array(start, count) };
        let volume = list(volume);
        let [to, from] = sides.map(|side| {
            let start = Location::new(routine, side.pointer, side.device)?;
            let laid_out = lay_out(element, volume, list(side.offsets), list(side.dimensions));
            laid_out.map_err(refuse).ok().map(|(offset, pitches)| (start.plus(offset), pitches))
        });
        let ((to, to_pitches), (from, from_pitches)) = (to?, from?);
        let (row, outer) = volume.split_last()?;
        let outer = (0..outer.len()).map(|at| [outer[at], to_pitches[at], from_pitches[at]]);
        Some(Self { routine, to, from, row: row * element, outer: outer.collect() })
    }

    unsafe fn run(self) -> c_int {
        // SAFETY: the caller's promise.
        status(self.routine, unsafe { self.rows(self.to, self.from, &self.outer) })
    }

    unsafe fn rows(
        &self,
        to: Location,
        from: Location,
        outer: &[[usize; 3]],
    ) -> Result<(), String> {
        // SAFETY: the caller's promise.
        unsafe {
            let [[count, to_pitch, from_pitch], inner @ ..] = outer else {
                return copy(to, from, self.row);
            };
            (0..*count).try_for_each(|index| {
                self.rows(to.plus(index * to_pitch), from.plus(index * from_pitch), inner)
            })
        }
    }
}

/// Where a volume starts in an array, and the bytes per index in each dimension.
fn lay_out(
    element: usize,
    volume: &[usize],
    offsets: &[usize],
    dimensions: &[usize],
) -> Result<(usize, Vec<usize>), &'static str> {
    if element == 0 || [volume, offsets, dimensions].iter().any(|list| list.is_empty()) {
        return Err("a list is null, or the element size or the number of dimensions is invalid");
    }
    let (mut start, mut pitch, mut pitches) = (0, element, vec![0; volume.len()]);
    for at in (0..volume.len()).rev() {
        if offsets[at].checked_add(volume[at]).is_none_or(|end| end > dimensions[at]) {
            return Err("the volume does not fit in the array");
        }
        pitches[at] = pitch;
        pitch = pitch.checked_mul(dimensions[at]).ok_or("the array is too large")?;
        start = (offsets[at] * pitches[at]).wrapping_add(start);
    }
    Ok((start, pitches))
}

/// Does `work` in a task that has the dependences of some depend objects.
///
/// # Safety
/// There are `count` objects, each initialised by a `depobj` directive.
unsafe fn later(
    count: c_int,
    objects: *const *const Dependence,
    work: impl FnOnce() -> c_int + Send + 'static,
) -> c_int {
    // SAFETY: the caller's promise.
    let dependences =
        unsafe { libomp::dependences_in(clang::array(objects, count.max(0) as usize)) };
    // The caller has gone on by then, so a failure is known only by its warning.
    libomp::spawn(dependences, Box::new(|| _ = work()));
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_memcpy(
    to: usize,
    from: usize,
    length: usize,
    to_offset: usize,
    from_offset: usize,
    to_device: c_int,
    from_device: c_int,
) -> c_int {
    if length == 0 {
        return SUCCESS;
    }
    let sides = [(to, to_offset, to_device), (from, from_offset, from_device)];
    // SAFETY: the caller passes valid ranges.
    Transfer::linear("omp_target_memcpy", length, sides).map_or(FAILURE, |it| unsafe { it.run() })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_memcpy_async(
    to: usize,
    from: usize,
    length: usize,
    to_offset: usize,
    from_offset: usize,
    to_device: c_int,
    from_device: c_int,
    count: c_int,
    objects: *const *const Dependence,
) -> c_int {
    let sides = [(to, to_offset, to_device), (from, from_offset, from_device)];
    let transfer = Transfer::linear("omp_target_memcpy_async", length, sides);
    // SAFETY: the caller passes depend objects, and ranges that stay valid until the task has run.
    transfer.map_or(FAILURE, |it| unsafe { later(count, objects, move || it.run()) })
}

macro_rules! rectangular {
    ($name:ident($($more:ident: $type:ty),*) => $start:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            to: usize,
            from: usize,
            element: usize,
            dimension_count: c_int,
            volume: *const usize,
            to_offsets: *const usize,
            from_offsets: *const usize,
            to_dimensions: *const usize,
            from_dimensions: *const usize,
            to_device: c_int,
            from_device: c_int,
            $($more: $type),*
        ) -> c_int {
            // That is how a program asks for the limit.
            if to == 0 && from == 0 {
                return MAX_DIMENSIONS;
            }
            let array =
                |pointer, offsets, dimensions, device| Array { pointer, offsets, dimensions, device };
            let sides = [
                array(to, to_offsets, to_dimensions, to_device),
                array(from, from_offsets, from_dimensions, from_device),
            ];
            // SAFETY: the caller passes lists of the stated length, valid ranges and depend objects.
            unsafe {
                Transfer::rectangular(stringify!($name), element, dimension_count, volume, sides)
                    .map_or(FAILURE, $start)
            }
        }
    };
}

rectangular!(omp_target_memcpy_rect() => |it| it.run());
rectangular!(omp_target_memcpy_rect_async(count: c_int, objects: *const *const Dependence)
    => |it| later(count, objects, move || it.run()));

/// # Safety
/// The range is valid if it is on the host.
unsafe fn fill(
    routine: &str,
    Location(device, start): Location,
    value: u8,
    length: usize,
) -> c_int {
    let Some(device) = device else {
        // SAFETY: the caller's promise.
        unsafe { ptr::write_bytes(start as *mut u8, value, length) };
        return SUCCESS;
    };
    status(routine, device.handle.fill(start as u64, value, length))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_memset(
    to: usize,
    value: c_int,
    length: usize,
    number: c_int,
) -> usize {
    const ROUTINE: &str = "omp_target_memset";
    if let Some(start) = (length != 0).then(|| Location::new(ROUTINE, to, number)).flatten() {
        // SAFETY: the caller passes a valid range.
        unsafe { fill(ROUTINE, start, value as u8, length) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_memset_async(
    to: usize,
    value: c_int,
    length: usize,
    number: c_int,
    count: c_int,
    objects: *const *const Dependence,
) -> usize {
    const ROUTINE: &str = "omp_target_memset_async";
    if let Some(start) = Location::new(ROUTINE, to, number) {
        // SAFETY: the caller passes depend objects, and a range that lasts until the task has run.
        unsafe { later(count, objects, move || fill(ROUTINE, start, value as u8, length)) };
    }
    to
}
