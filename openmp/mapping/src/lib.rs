//! OpenMP's device data environment, and the rules of the `map` clause. Internal to Tenon.
//!
//! Addresses are plain numbers here, and all access to them goes through [`Memory`], so the rules
//! can be tested against a model with no device.
//!
//! - A construct counts each piece of storage once, however many of its list items lie in it, as
//!   the specification says. So members, mappers and aliases need no rules of their own.
//! - Copies go around attached pointers. Neither side ever holds the other's address, even briefly.
//! - Threads that map different storage write to no common cache line: each entry has its own
//!   lock, and an unmapped entry keeps its place in the index for the next time.

mod construct;
mod entry;
mod index;
mod item;
mod per_thread;
mod strided;
mod table;

use std::ops::Range;

pub use construct::Construct;
pub use entry::Origin;
pub use item::{Item, MapType};
pub use per_thread::PerThread;
pub use strided::Dimension;
pub use table::{Summary, Table};

/// The memories of the host and of one device.
pub trait Memory {
    /// Allocates device storage to correspond to a host range, which is not empty.
    fn allocate(&self, host: Range<usize>) -> Result<u64, Fault>;
    /// Frees what `allocate` gave for the same range.
    fn free(&self, host: Range<usize>, device: u64) -> Result<(), Fault>;
    /// Copies a host range to the device.
    fn copy_to_device(&self, host: Range<usize>, device: u64) -> Result<(), Fault>;
    /// Copies from the device to a host range.
    fn copy_to_host(&self, host: Range<usize>, device: u64) -> Result<(), Fault>;
    /// Reads a pointer that is stored on the host.
    fn read_pointer(&self, host: usize) -> usize;
    /// Stores a pointer on the device.
    fn write_pointer(&self, device: u64, value: u64) -> Result<(), Fault>;
}

/// What went wrong with a list item.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The `present` modifier was not met.
    #[error("it has the `present` modifier, but is not on the device")]
    NotPresent,
    /// Only a part of the storage is mapped.
    #[error(
        "it overlaps the {} bytes already mapped at {:#x}, but does not lie within them",
        .0.len(), .0.start
    )]
    Overlap(Range<usize>),
    /// The compiler asked for something that has no meaning here.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// The size is negative, or the storage would pass the end of the address space.
    #[error("its size is negative or too large")]
    Size,
    /// The device failed.
    #[error("{0}")]
    Device(String),
}

/// A fault, and the list item that met it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The item.
    pub item: Item,
    /// The fault.
    pub fault: Fault,
}
