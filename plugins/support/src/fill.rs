//! A fill with any pattern, from the fills of one, two and four bytes that the drivers have.

use std::iter;

/// A longer pattern is uploaded, which means waiting for the stream.
const LONGEST_SET_PATTERN: usize = 1024;

/// One call to a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are addresses and lengths")]
pub enum FillStep {
    /// Sets `count` elements of 1, 2 or 4 bytes, at an address that is a multiple of that width.
    Set { to: u64, value: u32, width: usize, count: usize },
    /// Copies the pattern to the start of the range, and waits until it has been read.
    Upload,
    /// Repeats what is already filled.
    Copy { to: u64, from: u64, length: usize },
}

/// The steps that fill `length` bytes, a multiple of the pattern's length.
///
/// Unless one call can do it all, the pattern is written once and then doubled.
pub fn fill_steps(to: u64, pattern: &[u8], length: usize) -> Vec<FillStep> {
    let set = |to, element: &[u8], count| {
        let value = element.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
        FillStep::Set { to, value, width: element.len(), count }
    };
    let is_aligned = |address: u64, width: usize| address.is_multiple_of(width as u64);
    let repeats = |width| pattern.chunks(width).all(|it| Some(it) == pattern.get(..width));
    if let Some(width) = [1, 2, 4].into_iter().find(|&it| is_aligned(to, it) && repeats(it)) {
        return vec![set(to, &pattern[..width], length / width)];
    }

    let mut steps = Vec::new();
    if pattern.len() > LONGEST_SET_PATTERN {
        steps.push(FillStep::Upload);
    } else {
        let (mut at, mut rest) = (to, pattern);
        while let Some(width) =
            [4, 2, 1].into_iter().find(|&it| it <= rest.len() && is_aligned(at, it))
        {
            steps.push(set(at, &rest[..width], 1));
            (at, rest) = (at + width as u64, &rest[width..]);
        }
    }
    let filled = iter::successors(Some(pattern.len()), |filled| filled.checked_mul(2));
    steps.extend(filled.take_while(|&filled| filled < length).map(|filled| FillStep::Copy {
        to: to + filled as u64,
        from: to,
        length: filled.min(length - filled),
    }));
    steps
}
