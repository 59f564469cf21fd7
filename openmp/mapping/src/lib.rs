//! OpenMP's device data environment, and the rules of the `map` clause. Internal to Tenon.
//!
//! Addresses are plain numbers here, and all access to them goes through [`Memory`], so the rules
//! can be tested against a model with no device.
//!
//! - A construct counts each piece of storage once, however many of its list items lie in it, as
//!   the specification says. So members, mappers and aliases need no rules of their own.
//! - Copies go around attached pointers. Neither side ever holds the other's address, even briefly.
//! - A device may only queue its copies. A construct then waits once, at its end, and takes effect
//!   for other threads as if each copy had been made at once.
//! - Threads that map different storage write to no common cache line: each entry has its own
//!   lock, and an unmapped entry keeps its place in the index for the next time.

mod construct;
mod entry;
mod gaps;
mod index;
mod item;
mod memory;
mod per_thread;
mod spin;
mod strided;
mod table;

use std::ops::Range;

pub use construct::Construct;
pub use entry::Origin;
pub use item::{Item, MapType};
pub use memory::{Change, Marker, Memory};
pub use per_thread::{Counted, PerThread, ReadMostly, ThreadCount};
pub use spin::SpinGuard;
pub use strided::Dimension;
pub use table::{Summary, Table};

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
    /// An `ompx_hold` reference keeps it on the device.
    #[error("a construct with `ompx_hold` still holds it")]
    Held,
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
