//! What clang puts in a program that offloads: device images in their containers, and the table of
//! entries that ties host addresses to the images' symbols.
//!
//! [`Binary`] and [`entries`] read bytes from a file or from a running program alike. [`Program`]
//! finds both in an ELF file, and [`GpuImage`] reads what a launch needs from an image. Time and memory are linear in the input, within the limits below.

mod binary;
mod entry;
mod gpu;
mod program;
mod suitability;

pub use binary::Binary;
pub use entry::{Entry, Role, entries};
pub use gpu::{GpuImage, KernelEnvironment, Mode, Vendor};
pub use program::{NamedEntry, Program};
pub use suitability::{PLUGINS_VARIABLE, Refusal, Runnable, clang_versions, plugin_names};

/// The most images in a program.
pub const MAX_IMAGES: usize = 4096;
/// The most entries in a table.
pub const MAX_ENTRIES: usize = 1 << 22;
/// The most bytes in an entry's name.
pub const MAX_NAME: usize = 1 << 16;
/// The most bytes in an image's triple or architecture.
pub const MAX_LABEL: usize = 256;
/// The most program headers in a program.
pub const MAX_SEGMENTS: usize = 256;
/// Entries may share names, but all names together are at most this many times the file's size.
pub const MAX_NAME_SHARING: usize = 16;

/// Why offload data was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A container from a compiler that is newer than this reader.
    #[error("the offload binary has version {0}; only version 1 is known")]
    BinaryVersion(u32),
    /// An entry from a compiler that is newer than this reader.
    #[error("offload entry {index} has version {version}; only version 1 is known")]
    EntryVersion {
        /// Its place in the table.
        index: usize,
        /// The version that it states.
        version: u16,
    },
    /// The file around the offload data cannot be read.
    #[error("not a sound 64-bit little-endian ELF file: {0}")]
    Elf(String),
    /// The named part reaches past the bytes that should hold it.
    #[error("{0} is cut short or lies outside the file")]
    Truncated(&'static str),
    /// The bytes contradict their format.
    #[error("{0}")]
    Malformed(String),
    /// A stated limit was passed.
    #[error("more than {limit} {what}")]
    Limit {
        /// What was counted.
        what: &'static str,
        /// The most that is accepted.
        limit: usize,
    },
}

/// The little-endian integer in `bytes[at..at + width]`, which the caller knows to exist.
fn field(bytes: &[u8], at: usize, width: usize) -> u64 {
    bytes[at..at + width].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The `length` bytes at `offset`.
fn part<'a>(
    bytes: &'a [u8],
    offset: u64,
    length: u64,
    what: &'static str,
) -> Result<&'a [u8], Error> {
    let rest = bytes.get(offset as usize..);
    rest.and_then(|rest| rest.get(..length as usize)).ok_or(Error::Truncated(what))
}

/// The text of at most `limit` bytes that starts `bytes` and is ended by a NUL.
fn text<'a>(bytes: &'a [u8], limit: usize, what: &'static str) -> Result<&'a [u8], Error> {
    match bytes.iter().take(limit + 1).position(|&byte| byte == 0) {
        Some(length) => Ok(&bytes[..length]),
        None if bytes.len() > limit => Err(Error::Limit { what: "bytes in a name", limit }),
        None => Err(Error::Truncated(what)),
    }
}
