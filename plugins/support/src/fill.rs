//! A fill with any pattern, from the fills of one, two and four bytes that the drivers have.

use tenon_sdk::{Memory, Result};

use crate::drain;

/// A longer pattern is uploaded, which means waiting for the stream.
const LONGEST_SET_PATTERN: usize = 1024;
/// The bytes in an element that a driver can set.
const WIDTHS: [usize; 3] = [1, 2, 4];

/// Sets `count` elements of 1, 2 or 4 bytes, at an address that is a multiple of that width.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields are the arguments of the drivers' calls")]
pub struct Memset {
    pub to: u64,
    pub value: u32,
    pub width: usize,
    pub count: usize,
}

/// Queues a fill. Unless one `memset` can do it all, the pattern is written once and then doubled.
///
/// # Safety
///
/// As for [`PatternFill::fill_pattern`](tenon_sdk::PatternFill::fill_pattern).
pub unsafe fn fill_pattern<D: Memory>(
    device: &D,
    stream: &D::Stream,
    to: u64,
    pattern: &[u8],
    length: usize,
    memset: impl Fn(Memset) -> Result<()>,
) -> Result<()> {
    let set = |to, element: &[u8], count| {
        let value = element.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
        memset(Memset { to, value, width: element.len(), count })
    };
    let is_aligned = |address: u64, width: usize| address.is_multiple_of(width as u64);
    let repeats = |width| pattern.chunks(width).all(|it| Some(it) == pattern.get(..width));
    if let Some(width) = WIDTHS.into_iter().find(|&it| is_aligned(to, it) && repeats(it)) {
        return set(to, &pattern[..width], length / width);
    }

    if pattern.len() > LONGEST_SET_PATTERN {
        // SAFETY: the caller vouches for the range, and the pattern outlives the wait.
        unsafe { device.copy_to_device(stream, to, pattern.as_ptr(), pattern.len()) }?;
        device.sync_stream(stream).inspect_err(|_| drain(device, stream))?;
    } else {
        let (mut at, mut rest) = (to, pattern);
        while let Some(width) =
            WIDTHS.into_iter().rfind(|&it| it <= rest.len() && is_aligned(at, it))
        {
            set(at, &rest[..width], 1)?;
            (at, rest) = (at + width as u64, &rest[width..]);
        }
    }
    // SAFETY: the caller vouches for the range.
    unsafe { repeat(device, stream, to, pattern.len(), length) }
}

/// Queues copies that repeat the first `filled` bytes at `to` until there are `length`.
///
/// # Safety
///
/// The range is valid until the work has finished.
pub unsafe fn repeat<D: Memory>(
    device: &D,
    stream: &D::Stream,
    to: u64,
    mut filled: usize,
    length: usize,
) -> Result<()> {
    while filled < length {
        let more = filled.min(length - filled);
        // SAFETY: both parts are within the range, and do not overlap.
        unsafe { device.copy_on_device(stream, to + filled as u64, to, more) }?;
        filled += more;
    }
    Ok(())
}
