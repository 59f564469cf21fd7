//! Copies and fills, as work that can wait in a queue.

use crate::racy;

pub(crate) enum Transfer {
    Copy { to: *mut u8, from: *const u8, length: usize },
    Fill { to: *mut u8, value: u8, length: usize },
}

impl Transfer {
    /// # Safety
    ///
    /// Its ranges are valid.
    #[inline]
    pub(crate) unsafe fn run(&self) {
        // SAFETY: the caller vouches for the ranges.
        unsafe {
            match *self {
                Self::Copy { to, from, length } => racy::copy(to, from, length),
                Self::Fill { to, value, length } => racy::fill(to, value, length),
            }
        }
    }
}
