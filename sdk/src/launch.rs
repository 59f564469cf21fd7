//! A launch, and the check of it against a device's limits.

use std::fmt;

use tenon_abi::{LaunchDesc, status};

use crate::error::known_flags;
use crate::{DeviceInfo, Error, Result};

/// One launch, within the limits of the device's [`DeviceInfo`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// The blocks on each axis. None is 0, and the grid has fewer than 2^64 threads.
    pub grid: [u64; 3],
    /// The threads on each axis of a block. None is 0.
    pub block: [u32; 3],
    /// The dynamic shared memory for each block, in bytes.
    pub shared_size: u32,
    /// The packed arguments, at any alignment.
    pub args: &'a [u8],
}

/// The bytes of arguments that a kernel's launches pass.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ArgsSize {
    /// What the host described.
    Exactly(u32),
    /// Where the image says that the last parameter ends. The plugin sees no more than that.
    AtLeast(u32),
}

impl ArgsSize {
    /// How many of a launch's bytes go to the plugin.
    #[inline]
    fn accept(self, given: u32, limit: u32) -> Result<u32> {
        match self {
            Self::Exactly(size) if given == size => Ok(size),
            Self::AtLeast(size) if (size..=limit).contains(&given) => Ok(size),
            _ => Err(self.refuse(given, limit)),
        }
    }

    #[cold]
    fn refuse(self, given: u32, limit: u32) -> Error {
        match self {
            Self::Exactly(size) => refused(format_args!(
                "{given} bytes of arguments; the kernel was described with {size}"
            )),
            Self::AtLeast(size) => refused(format_args!(
                "{given} bytes of arguments; the kernel takes {size} to {limit}"
            )),
        }
    }
}

impl Launch<'_> {
    /// # Safety
    ///
    /// The description's arguments are readable, for as long as the result is used.
    #[inline]
    pub(crate) unsafe fn read(
        desc: &LaunchDesc,
        args_size: ArgsSize,
        limits: &DeviceInfo,
    ) -> Result<Self> {
        known_flags(desc.flags, 0)?;
        let LaunchDesc { grid, block, shared_size, .. } = *desc;
        if !is_valid_line(grid, block, limits) {
            check_shape(desc, limits)?;
        }
        if shared_size > limits.max_shared_size {
            return Err(over("bytes of shared memory", shared_size.into(), limits.max_shared_size));
        }
        let args = match args_size.accept(desc.args_size, limits.max_args_size)? {
            0 => &[],
            _ if desc.args.is_null() => return Err(refused("the arguments are null")),
            // SAFETY: the caller vouches for the arguments.
            size => unsafe { std::slice::from_raw_parts(desc.args.cast(), size as usize) },
        };
        Ok(Self { grid, block, shared_size, args })
    }
}

/// Whether a shape has one axis and is within the limits. Most are, and this is quicker to tell.
#[inline]
fn is_valid_line(grid: [u64; 3], block: [u32; 3], limits: &DeviceInfo) -> bool {
    let most_threads = limits.max_block[0].min(limits.max_block_threads);
    matches!((grid, block), ([_, 1, 1], [_, 1, 1]))
        && (1..=limits.max_grid[0]).contains(&grid[0])
        && (1..=most_threads).contains(&block[0])
        && grid[0].checked_mul(block[0].into()).is_some_and(|it| it <= limits.max_axis_threads[0])
}

#[inline(never)]
fn check_shape(desc: &LaunchDesc, limits: &DeviceInfo) -> Result<()> {
    let (mut block_threads, mut threads) = (1u128, Some(1u64));
    for axis in 0..3 {
        let (blocks, width) = (desc.grid[axis], u64::from(desc.block[axis]));
        within("blocks", axis, blocks.into(), limits.max_grid[axis])?;
        within("threads in a block", axis, width.into(), limits.max_block[axis].into())?;
        let along = u128::from(blocks) * u128::from(width);
        within("threads", axis, along, limits.max_axis_threads[axis])?;
        block_threads *= u128::from(width);
        threads = threads.and_then(|threads| threads.checked_mul(along as u64));
    }
    if block_threads > limits.max_block_threads.into() {
        return Err(over("threads in a block", block_threads, limits.max_block_threads));
    }
    threads.map(drop).ok_or_else(|| refused("the grid has 2^64 threads or more"))
}

#[inline]
fn within(what: &str, axis: usize, value: u128, limit: u64) -> Result<()> {
    #[cold]
    fn outside(what: &str, axis: usize, value: u128, limit: u64) -> Error {
        refused(format_args!("{value} {what} on axis {axis}; the device takes 1 to {limit}"))
    }
    if value == 0 || value > limit.into() { Err(outside(what, axis, value, limit)) } else { Ok(()) }
}

#[cold]
fn over(what: &str, value: u128, limit: u32) -> Error {
    refused(format_args!("{value} {what}; the device takes at most {limit}"))
}

#[cold]
fn refused(why: impl fmt::Display) -> Error {
    Error::new(status::INVALID_LAUNCH, format_args!("launch refused: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(grid: [u64; 3], block: [u32; 3], shared_size: u32, args_size: u32) -> Result<()> {
        let mut limits = DeviceInfo::new("d", "a", 0);
        (limits.max_grid, limits.max_axis_threads) =
            ([u64::MAX, 1 << 32, 9], [u64::MAX, 1 << 32, 9]);
        (limits.max_block, limits.max_block_threads, limits.max_shared_size) = ([8, 8, 2], 16, 64);
        let args = [0u8; 8].as_ptr().cast();
        let desc = LaunchDesc { grid, block, shared_size, args, args_size, ..Default::default() };
        // SAFETY: the arguments are a promoted constant.
        unsafe { Launch::read(&desc, ArgsSize::Exactly(8), &limits) }.map(drop)
    }

    #[test]
    fn a_launch_at_each_limit_is_taken() {
        check([u64::MAX, 1, 1], [1, 1, 1], 64, 8).unwrap();
        check([1, 1 << 29, 9], [2, 8, 1], 0, 8).unwrap();
    }

    #[test]
    fn a_launch_past_a_limit_is_refused_with_its_cause() {
        for (result, cause) in [
            (check([1, 0, 1], [1, 1, 1], 0, 8), "0 blocks on axis 1"),
            (check([1, 1, 10], [1, 1, 1], 0, 8), "10 blocks on axis 2; the device takes 1 to 9"),
            (check([1, 1, 1], [0, 1, 1], 0, 8), "0 threads in a block on axis 0"),
            (check([1, 1, 1], [1, 1, 3], 0, 8), "3 threads in a block on axis 2"),
            (
                check([1, 1, 1], [8, 3, 1], 0, 8),
                "24 threads in a block; the device takes at most 16",
            ),
            (check([1, 1, 5], [1, 1, 2], 0, 8), "10 threads on axis 2"),
            (check([1 << 63, 1, 1], [2, 1, 1], 0, 8), "18446744073709551616 threads on axis 0"),
            (check([1 << 32, 1 << 32, 1], [1, 1, 1], 0, 8), "2^64 threads or more"),
            (check([1, 1, 1], [1, 1, 1], 65, 8), "65 bytes of shared memory"),
            (check([1, 1, 1], [1, 1, 1], 0, 4), "4 bytes of arguments"),
        ] {
            let error = result.unwrap_err();
            assert_eq!(error.status(), status::INVALID_LAUNCH);
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
