//! Copies and fills, as work that can wait in a queue.

use tenon_sdk::Strided;

use crate::memory::pointer;
use crate::racy;

/// A pattern is repeated up to about this many bytes, which stay in the cache as the source of the
/// rest.
const PATTERN_BLOCK: usize = 16 << 10;

pub(crate) enum Transfer {
    Copy {
        to: *mut u8,
        from: *const u8,
        length: usize,
    },
    Fill {
        to: *mut u8,
        value: u8,
        length: usize,
    },
    /// The pattern is the task's arguments.
    Pattern {
        to: *mut u8,
        length: usize,
    },
    Strided(Strided),
}

impl Transfer {
    /// # Safety
    ///
    /// Its ranges are valid.
    #[inline]
    pub(crate) unsafe fn run(&self, args: &[u8]) {
        // SAFETY: the caller vouches for the ranges.
        unsafe {
            match *self {
                Self::Copy { to, from, length } => racy::copy(to, from, length),
                Self::Fill { to, value, length } => racy::fill(to, value, length),
                Self::Pattern { to, length } => fill_with_pattern(to, args, length),
                Self::Strided(ref copy) => copy_rows(copy),
            }
        }
    }
}

/// # Safety
///
/// The range is valid, and its length is a multiple of the pattern's other than 0.
unsafe fn fill_with_pattern(to: *mut u8, pattern: &[u8], length: usize) {
    let (mut filled, mut block) = (pattern.len(), pattern.len());
    // SAFETY: each copy stays within the range.
    unsafe {
        racy::copy(to, pattern.as_ptr(), filled);
        while filled < length {
            let step = block.min(length - filled);
            racy::copy(to.add(filled), to, step);
            filled += step;
            if block < PATTERN_BLOCK {
                block = filled;
            }
        }
    }
}

/// # Safety
///
/// Every row of both sides is valid.
unsafe fn copy_rows(copy: &Strided) {
    let [row, rows, _] = copy.extent;
    // SAFETY: the caller vouches for the rows.
    let run = |(to, from), length: u64| unsafe {
        racy::copy(pointer(to), pointer(from), length as usize)
    };
    if copy.to_pitch[0] == row && copy.from_pitch[0] == row {
        copy.slices().for_each(|slice| run(slice, row * rows));
    } else {
        copy.rows().for_each(|start| run(start, row));
    }
}
