//! What the rules need of a device.

use std::num::NonZeroU64;
use std::ops::Range;

use crate::{Fault, Summary};

/// Stands for the copies that a construct had queued at some moment.
pub type Marker = NonZeroU64;

/// The memories of the host and of one device, as one construct sees them.
pub trait Memory {
    /// Allocates device storage to correspond to a host range, which is not empty. `base` is the
    /// start of the array or struct that the range is a part of.
    fn allocate(&self, host: Range<usize>, base: usize) -> Result<u64, Fault>;
    /// Frees what `allocate` gave for the same range. The construct's work on it has finished.
    fn free(&self, host: Range<usize>, device: u64) -> Result<(), Fault>;
    /// Copies a host range to the device.
    fn copy_to_device(&self, host: Range<usize>, device: u64) -> Result<(), Fault>;
    /// Copies from the device to a host range.
    fn copy_to_host(&self, host: Range<usize>, device: u64) -> Result<(), Fault>;
    /// Reads a pointer that is stored on the host.
    fn read_pointer(&self, host: usize) -> usize;
    /// Stores a pointer on the device.
    fn write_pointer(&self, device: u64, value: u64) -> Result<(), Fault>;

    /// Whether copies are only queued, in order, and may be unfinished until [`Self::finish`].
    fn is_queued(&self) -> bool;
    /// Whether a construct asks for all of its copies back before it frees any storage.
    fn copies_back_early(&self) -> bool {
        self.is_queued()
    }
    /// Waits for all that the construct has queued.
    fn finish(&self) -> Result<(), Fault>;
    /// Gives other constructs a way to wait for the copies queued so far, and not for what follows
    /// them. Without one they wait for this construct to finish.
    fn mark(&self) -> Result<Option<Marker>, Fault>;
    /// Another construct is still filling storage that this one needs. Waits for its marker, if it
    /// has left one.
    fn wait_for(&self, marker: Option<Marker>) -> Result<(), Fault>;

    /// Gives the name of the item that the following operations are for.
    fn set_name(&self, _name: usize) {}
    /// Tells of what the item that was named last did to a mapping.
    fn report(&self, _change: Change, _mapping: impl FnOnce() -> Summary) {}
}

/// What a list item did to a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Made it.
    Created,
    /// Found it present on entry to a construct.
    Entered,
    /// Left it present on exit from a construct.
    Left,
    /// Dropped its last reference.
    Removed,
    /// Nothing: the item overlaps it without lying within it, and so is not present.
    Missed,
}
