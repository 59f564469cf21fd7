//! Copies and fills, as work that can wait in a queue.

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
                Self::Copy { to, from, length } => to.copy_from(from, length),
                Self::Fill { to, value, length } => to.write_bytes(value, length),
            }
        }
    }
}
