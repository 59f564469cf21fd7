//! Copies in two and three dimensions.

use std::ptr;

use tenon_abi::extension::{
    COPY_ON_DEVICE, COPY_TO_DEVICE, COPY_TO_HOST, StridedCopy, StridedDesc,
};

use super::{check, copy_on_device, copy_to_device, copy_to_host, work};
use crate::Result;
use crate::engine::call::{Call, call_device};
use crate::engine::handles::{Handle, Kind};
use crate::engine::stream::destination::Destination;
use crate::engine::thread;
use crate::engine::tools::ActivityKind;
use crate::error::error;

/// One side of a copy. No extent is 0, and the rows are in order of address and do not overlap.
#[derive(Clone, Copy)]
struct Side {
    start: u64,
    extent: [u64; 3],
    pitch: [u64; 2],
    /// The bytes from its first to past its last.
    span: u64,
}

impl Side {
    /// Checks the pitches. That of an axis whose extent is 1 is ignored, and set to the least.
    fn new(start: u64, extent: [u64; 3], pitch: [u64; 2], which: &str) -> Result<Self> {
        let [row, rows, slices] = extent;
        let too_large = || error!(INVALID_ARGUMENT, "the {which} is larger than any memory");
        let row_pitch = if rows == 1 { row } else { pitch[0] };
        let slice = row_pitch.checked_mul(rows).ok_or_else(too_large)?;
        let slice_pitch = if slices == 1 { slice } else { pitch[1] };
        for (pitch, least, what) in [(row_pitch, row, "row"), (slice_pitch, slice, "slice")] {
            if pitch < least {
                return Err(error!(
                    INVALID_ARGUMENT,
                    "the {which}'s {what} pitch is {pitch} bytes, and a {what} takes {least}"
                ));
            }
        }
        let span = (slice_pitch.checked_mul(slices - 1))
            .and_then(|before| before.checked_add(slice - row_pitch + row))
            .ok_or_else(too_large)?;
        Ok(Self { start, extent, pitch: [row_pitch, slice_pitch], span })
    }

    /// The address of each row.
    fn rows(self) -> impl Iterator<Item = u64> {
        let ([_, rows, slices], [row_pitch, slice_pitch]) = (self.extent, self.pitch);
        let slices = (0..slices).map(move |slice| self.start + slice * slice_pitch);
        slices.flat_map(move |slice| (0..rows).map(move |row| slice + row * row_pitch))
    }

    /// The same bytes in rows `axes` dimensions longer, which must have no gaps in them.
    fn merged(self, axes: usize) -> Self {
        let mut extent = self.extent;
        extent[0] = extent[..=axes].iter().product();
        extent[1..=axes].fill(1);
        Self { extent, ..self }
    }

    /// How many axes, from the first, have no gaps.
    fn dense_axes(self) -> usize {
        let ([row, rows, _], pitch) = (self.extent, self.pitch);
        pitch.into_iter().zip([row, row * rows]).take_while(|(pitch, dense)| pitch == dense).count()
    }
}

/// The bytes from the first of one side of a copy to past its last.
pub fn span(extent: [u64; 3], pitch: [u64; 2], which: &str) -> Result<u64> {
    if extent.contains(&0) { Ok(0) } else { Ok(Side::new(0, extent, pitch, which)?.span) }
}

/// The two sides may interleave, as the halves of one matrix do. Only a shared byte is refused.
fn check_disjoint(one: Side, other: Side) -> Result<()> {
    if one.start + one.span <= other.start || other.start + other.span <= one.start {
        return Ok(());
    }
    let (mut ones, mut others) = (one.rows().peekable(), other.rows().peekable());
    while let (Some(&a), Some(&b)) = (ones.peek(), others.peek()) {
        check::disjoint(a, b, one.extent[0])?;
        let _ = if a < b { ones.next() } else { others.next() };
    }
    Ok(())
}

/// # Safety
///
/// As for the plain copy in the same direction, for each row.
pub unsafe fn copy_strided(device: Handle, stream: Handle, desc: &StridedDesc) -> Result<()> {
    let call = Call::begin_work(thread::current(), device, Kind::Device)?;
    let (open, on) = (call.open_device()?, Destination::new(&call, stream)?);
    let &StridedDesc { flags, direction, extent, .. } = desc;
    let kind = match direction {
        COPY_TO_DEVICE => ActivityKind::CopyToDevice,
        COPY_TO_HOST => ActivityKind::CopyToHost,
        COPY_ON_DEVICE => ActivityKind::CopyOnDevice,
        _ => return Err(error!(UNSUPPORTED, "a copy has no direction {direction}")),
    };
    if flags != 0 {
        return Err(error!(UNSUPPORTED, "a copy has no flags, and was given {flags:#x}"));
    }
    if extent.contains(&0) {
        return Ok(());
    }
    let to = Side::new(desc.to, extent, desc.to_pitch, "destination")?;
    let from = Side::new(desc.from, extent, desc.from_pitch, "source")?;
    let check = |side: Side, is_host| match is_host {
        true => check::host_range(&call, open, side.start, side.span).map(|()| None),
        false => check::device_range(&call, open, side.start, side.span).map(Some),
    };
    let ranges = [check(to, direction == COPY_TO_HOST)?, check(from, direction == COPY_TO_DEVICE)?];
    let on_host = |side: Side, range: &Option<check::Checked>| {
        let start = range.as_ref().map_or(Some(side.start), |range| range.on_host)?;
        Some(Side { start, ..side })
    };
    if direction == COPY_ON_DEVICE {
        check_disjoint(to, from)?;
    } else if let (Some(to), Some(from)) = (on_host(to, &ranges[0]), on_host(from, &ranges[1])) {
        check_disjoint(to, from)?;
    }

    let table = call.device().instance.offered::<StridedCopy>()?;
    let size = size_of::<StridedDesc>() as u32;
    let desc = StridedDesc { size, to_pitch: to.pitch, from_pitch: from.pitch, ..*desc };
    let result = call.observe(
        |device| work(device, kind, stream, [to.start, from.start, extent.iter().product()]),
        // SAFETY: the handles and the ranges are checked; the caller vouches for the rest.
        || unsafe {
            match table {
                Some(table) => {
                    call_device!(call, open, table.copy_strided(on.raw, &raw const desc))
                }
                None => copy_rows(device, stream, direction, to, from),
            }
        },
    );
    // A failure may leave some rows queued.
    ranges.iter().flatten().for_each(|range| on.queued(&call, range.module));
    result
}

/// # Safety
///
/// As for [`copy_strided`].
unsafe fn copy_rows(
    device: Handle,
    stream: Handle,
    direction: u32,
    to: Side,
    from: Side,
) -> Result<()> {
    let axes = to.dense_axes().min(from.dense_axes());
    let (to, from) = (to.merged(axes), from.merged(axes));
    let (length, host) = (to.extent[0], |at| ptr::with_exposed_provenance_mut(at as usize));
    // SAFETY: the caller's promises are passed on.
    to.rows().zip(from.rows()).try_for_each(|(to, from)| unsafe {
        match direction {
            COPY_TO_DEVICE => copy_to_device(device, stream, to, host(from), length),
            COPY_TO_HOST => copy_to_host(device, stream, host(to), from, length),
            _ => copy_on_device(device, stream, to, from, length),
        }
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn bytes(side: Side) -> Vec<u64> {
        side.rows().flat_map(|row| row..row + side.extent[0]).collect()
    }

    /// Every small side with this extent.
    fn sides(extent: [u64; 3]) -> Vec<Side> {
        let pitches = (0..6).flat_map(|row| (0..12).map(move |slice| [row, slice]));
        let all = pitches.flat_map(|pitch| (0..5).map(move |at| Side::new(at, extent, pitch, "")));
        all.flatten().collect()
    }

    #[test]
    fn spans_merging_and_overlap_agree_with_a_list_of_bytes() {
        for extent in [[2, 2, 2], [1, 3, 2], [2, 3, 1]] {
            let sides = sides(extent);
            for &one in &sides {
                assert_eq!(bytes(one).last(), Some(&(one.start + one.span - 1)));
                assert_eq!(bytes(one.merged(one.dense_axes())), bytes(one));
                let ours = BTreeSet::from_iter(bytes(one));
                for &other in &sides {
                    let shared = bytes(other).iter().any(|byte| ours.contains(byte));
                    assert_eq!(check_disjoint(one, other).is_err(), shared);
                }
            }
        }
    }
}
