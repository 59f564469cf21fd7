//! The routines that copy and fill memory on any device.

use std::ffi::c_int;
use std::ops::Range;

use super::{FAILURE, SUCCESS, status};
use crate::clang;
use crate::libomp::{self, Dependence};
use crate::location::Location;

const MAX_DIMENSIONS: c_int = 64;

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
            Location::new(routine, pointer, offset, length, number)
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
            let laid_out = lay_out(element, volume, list(side.offsets), list(side.dimensions));
            let (span, pitches) = laid_out.map_err(refuse).ok()?;
            let start = Location::new(routine, side.pointer, span.start, span.len(), side.device)?;
            Some((start, pitches))
        });
        let ((to, to_pitches), (from, from_pitches)) = (to?, from?);
        let (row, outer) = volume.split_last()?;
        let outer = (0..outer.len()).map(|at| [outer[at], to_pitches[at], from_pitches[at]]);
        Some(Self { routine, to, from, row: row * element, outer: outer.collect() })
    }

    /// # Safety
    /// As for [`Location::copy_from`].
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
            let at_once = match *outer {
                [rows] => to.copy_rows_from(from, self.row, [[1, 0, 0], rows]),
                [slices, rows] => to.copy_rows_from(from, self.row, [slices, rows]),
                _ => None,
            };
            if let Some(copied) = at_once {
                return copied;
            }
            let [[count, to_pitch, from_pitch], inner @ ..] = outer else {
                return to.copy_from(from, self.row);
            };
            (0..*count).try_for_each(|index| {
                self.rows(to.plus(index * to_pitch), from.plus(index * from_pitch), inner)
            })
        }
    }
}

/// The bytes of an array that a volume spans, and the bytes per index in each dimension.
fn lay_out(
    element: usize,
    volume: &[usize],
    offsets: &[usize],
    dimensions: &[usize],
) -> Result<(Range<usize>, Vec<usize>), &'static str> {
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
    if volume.contains(&0) {
        return Ok((0..0, pitches));
    }
    let last: usize = volume.iter().zip(&pitches).map(|(count, pitch)| (count - 1) * pitch).sum();
    Ok((start..start + last + element, pitches))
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

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_memset(
    to: usize,
    value: c_int,
    length: usize,
    number: c_int,
) -> usize {
    const ROUTINE: &str = "omp_target_memset";
    if let Some(start) =
        (length != 0).then(|| Location::new(ROUTINE, to, 0, length, number)).flatten()
    {
        // SAFETY: the caller passes a valid range.
        status(ROUTINE, unsafe { start.fill(value as u8, length) });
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
    if let Some(start) = Location::new(ROUTINE, to, 0, length, number) {
        // SAFETY: the caller passes depend objects, and a range that lasts until the task has run.
        unsafe { later(count, objects, move || status(ROUTINE, start.fill(value as u8, length))) };
    }
    to
}
