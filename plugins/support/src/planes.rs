//! A strided copy, as the two-dimensional copies that the drivers have.

use tenon_sdk::{Direction, Memory, Result, Strided};

/// Rows of one length, evenly spaced on each side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are addresses and numbers of bytes or rows")]
pub struct Plane {
    pub to: u64,
    pub from: u64,
    pub to_pitch: usize,
    pub from_pitch: usize,
    pub width: usize,
    pub height: usize,
}

impl Plane {
    /// Queues a copy for each row, for a plane that the driver does not take whole.
    ///
    /// # Safety
    ///
    /// Every row of both sides is valid until the work has finished.
    pub unsafe fn copy_rows<D: Memory>(
        self,
        device: &D,
        stream: &D::Stream,
        direction: Direction,
    ) -> Result<()> {
        (0..self.height).try_for_each(|row| {
            let to = self.to + (row * self.to_pitch) as u64;
            let from = self.from + (row * self.from_pitch) as u64;
            // SAFETY: the caller vouches for the row.
            unsafe {
                match direction {
                    Direction::ToDevice => device.copy_to_device(stream, to, from as _, self.width),
                    Direction::ToHost => device.copy_to_host(stream, to as _, from, self.width),
                    Direction::OnDevice => device.copy_on_device(stream, to, from, self.width),
                }
            }
        })
    }

    /// The bytes from the start of the first row to the end of the last, on the side with this pitch.
    pub fn span(self, pitch: usize) -> usize {
        (self.height - 1) * pitch + self.width
    }
}

/// Splits a copy into planes: one if all its rows are evenly spaced, and else one for each slice.
pub fn planes(copy: &Strided) -> impl Iterator<Item = Plane> {
    let Strided { to, from, extent: [width, rows, slices], to_pitch, from_pitch, .. } = *copy;
    let is_even = |pitch: [u64; 2]| pitch[0].checked_mul(rows) == Some(pitch[1]);
    let (axis, height, count) = match rows {
        1 => (1, slices, 1),
        _ if is_even(to_pitch) && is_even(from_pitch) => (0, rows * slices, 1),
        _ => (0, rows, slices),
    };
    (0..count).map(move |slice| Plane {
        to: to + slice * to_pitch[1],
        from: from + slice * from_pitch[1],
        to_pitch: to_pitch[axis] as usize,
        from_pitch: from_pitch[axis] as usize,
        width: width as usize,
        height: height as usize,
    })
}
