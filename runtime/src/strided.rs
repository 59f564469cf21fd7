//! Copies in two and three dimensions.

use tenon_abi::extension::{COPY_ON_DEVICE, COPY_TO_DEVICE, COPY_TO_HOST, StridedDesc};

use crate::engine::{Handle, memory};
use crate::error::error;
use crate::{Plain, Result, Slice};

/// The shape of a strided copy, in elements. Each side starts at the first element of its slice.
///
/// Element `x` of row `y` of plane `z` is at `x + y * pitch[0] + z * pitch[1]`. Rows must not
/// overlap, nor planes. A pitch is ignored if there is only one row or plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Strided {
    /// The elements in a row, the rows in a plane, and the planes.
    pub extent: [usize; 3],
    /// The distance between the destination's rows, and between its planes.
    pub to_pitch: [usize; 2],
    /// The distance between the source's rows, and between its planes.
    pub from_pitch: [usize; 2],
}

impl Strided {
    /// A copy in three dimensions.
    pub const fn new(extent: [usize; 3], to_pitch: [usize; 2], from_pitch: [usize; 2]) -> Self {
        Self { extent, to_pitch, from_pitch }
    }

    /// A copy of `height` rows of `width` elements.
    pub const fn rows(width: usize, height: usize, to_pitch: usize, from_pitch: usize) -> Self {
        Self::new([width, height, 1], [to_pitch, 0], [from_pitch, 0])
    }

    /// # Safety
    ///
    /// The arguments stay borrowed until the work has finished.
    pub(crate) unsafe fn upload<T: Plain>(
        self,
        stream: Handle,
        to: Slice<'_, T>,
        from: &[T],
    ) -> Result<()> {
        let from = (from.as_ptr() as u64, from.len());
        let desc = self.describe::<T>(COPY_TO_DEVICE, (to.address(), to.len()), from)?;
        // SAFETY: the rows lie within both sides, which the caller keeps.
        unsafe { memory::copy_strided(to.device, stream, &desc) }
    }

    /// # Safety
    ///
    /// As for `upload`.
    pub(crate) unsafe fn download<T: Plain>(
        self,
        stream: Handle,
        from: Slice<'_, T>,
        to: &mut [T],
    ) -> Result<()> {
        let to = (to.as_mut_ptr() as u64, to.len());
        let desc = self.describe::<T>(COPY_TO_HOST, to, (from.address(), from.len()))?;
        // SAFETY: as in `upload`, and any bytes are a valid `Plain`.
        unsafe { memory::copy_strided(from.device, stream, &desc) }
    }

    /// # Safety
    ///
    /// As for `upload`.
    pub(crate) unsafe fn copy<T: Plain>(
        self,
        stream: Handle,
        to: Slice<'_, T>,
        from: Slice<'_, T>,
    ) -> Result<()> {
        to.check_same_device(from)?;
        let [to_side, from_side] = [to, from].map(|side| (side.address(), side.len()));
        let desc = self.describe::<T>(COPY_ON_DEVICE, to_side, from_side)?;
        // SAFETY: as in `upload`.
        unsafe { memory::copy_strided(to.device, stream, &desc) }
    }

    /// The copy in bytes, if it fits in both sides. Each is an address and a number of elements.
    fn describe<T>(
        self,
        direction: u32,
        to: (u64, usize),
        from: (u64, usize),
    ) -> Result<StridedDesc> {
        let bytes = |elements: usize| (elements as u64).saturating_mul(size_of::<T>() as u64);
        let [width, height, depth] = self.extent;
        let extent = [bytes(width), height as u64, depth as u64];
        let (to_pitch, from_pitch) = (self.to_pitch.map(bytes), self.from_pitch.map(bytes));
        for (pitch, len, which) in [(to_pitch, to.1, "destination"), (from_pitch, from.1, "source")]
        {
            let span = memory::span(extent, pitch, which)?;
            if span > bytes(len) {
                let needed = span / bytes(1);
                return Err(error!(
                    INVALID_ARGUMENT,
                    "the copy spans {needed} elements, and the {which} has {len}"
                ));
            }
        }
        let (to, from) = (to.0, from.0);
        Ok(StridedDesc { direction, to, from, extent, to_pitch, from_pitch, ..Default::default() })
    }
}

impl<T: Plain> Slice<'_, T> {
    /// Copies rows from the host, and leaves what lies between them as it is.
    pub fn write_strided(self, from: &[T], layout: Strided) -> Result<()> {
        // SAFETY: the work is blocking.
        unsafe { layout.upload(Handle::NULL, self, from) }
    }

    /// Copies rows to the host.
    pub fn read_strided(self, to: &mut [T], layout: Strided) -> Result<()> {
        // SAFETY: the work is blocking.
        unsafe { layout.download(Handle::NULL, self, to) }
    }

    /// Copies rows within the device. The two sides may interleave, but share no element.
    pub fn copy_strided_from<'b>(
        self,
        from: impl Into<Slice<'b, T>>,
        layout: Strided,
    ) -> Result<()> {
        // SAFETY: the work is blocking.
        unsafe { layout.copy(Handle::NULL, self, from.into()) }
    }
}
