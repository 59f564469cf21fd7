//! The descriptions of work that the extensions' traits take.

use std::ffi::c_void;

use tenon_abi::extension::{self as abi, HostFn, StridedDesc};
use tenon_abi::status;

use crate::error::known_flags;
use crate::{Error, Result};

/// A function of the host's and its argument, in the form that drivers take.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Callback {
    /// The function, which calls neither the plugin nor the driver.
    pub function: HostFn,
    /// Its argument.
    pub data: *mut c_void,
}

// SAFETY: the ABI lets a callback run on any thread, and `data` is only passed to it.
unsafe impl Send for Callback {}
// SAFETY: as for `Send`.
unsafe impl Sync for Callback {}

impl Callback {
    /// Calls the function.
    ///
    /// # Safety
    ///
    /// It has not run before, and the stream's earlier work has finished.
    pub unsafe fn run(self) {
        // SAFETY: the host vouched for one call at this point.
        unsafe { (self.function)(self.data) }
    }
}

/// Which sides of a copy are on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From host memory, pinned or not.
    ToDevice,
    /// To host memory, pinned or not.
    ToHost,
    /// Within the device.
    OnDevice,
}

/// A copy in two or three dimensions.
///
/// On each side a row fits in `pitch[0]`, and `pitch[0] * extent[1]` is at most `pitch[1]`. No byte
/// is both read and written.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Strided {
    /// Which sides are on the device. The address of a side on the host is its pointer.
    pub direction: Direction,
    /// The first byte to write.
    pub to: u64,
    /// The first byte to read.
    pub from: u64,
    /// The bytes in a row, the rows in a slice, and the slices. None is 0.
    pub extent: [u64; 3],
    /// The bytes from one row of the destination to the next, and from one slice to the next.
    pub to_pitch: [u64; 2],
    /// The bytes from one row of the source to the next, and from one slice to the next.
    pub from_pitch: [u64; 2],
}

impl Strided {
    /// Where each slice starts, in the destination and in the source.
    pub fn slices(&self) -> impl Iterator<Item = (u64, u64)> + use<> {
        self.along(1, (self.to, self.from))
    }

    /// Where each row of each slice starts, in the destination and in the source.
    pub fn rows(&self) -> impl Iterator<Item = (u64, u64)> + use<> {
        let copy = *self;
        self.slices().flat_map(move |slice| copy.along(0, slice))
    }

    fn along(
        &self,
        pitch: usize,
        (to, from): (u64, u64),
    ) -> impl Iterator<Item = (u64, u64)> + use<> {
        let (to_pitch, from_pitch) = (self.to_pitch[pitch], self.from_pitch[pitch]);
        (0..self.extent[pitch + 1]).map(move |at| (to + at * to_pitch, from + at * from_pitch))
    }

    /// Gives `None` for a copy of nothing.
    pub(crate) fn read(desc: &StridedDesc) -> Result<Option<Self>> {
        known_flags(desc.flags, 0)?;
        let direction = match desc.direction {
            abi::COPY_TO_DEVICE => Direction::ToDevice,
            abi::COPY_TO_HOST => Direction::ToHost,
            abi::COPY_ON_DEVICE => Direction::OnDevice,
            other => {
                return Err(Error::new(
                    status::UNSUPPORTED,
                    format_args!("unknown direction {other}"),
                ));
            }
        };
        let StridedDesc { to, from, extent, to_pitch, from_pitch, .. } = *desc;
        Ok((!extent.contains(&0)).then_some(Self {
            direction,
            to,
            from,
            extent,
            to_pitch,
            from_pitch,
        }))
    }
}
