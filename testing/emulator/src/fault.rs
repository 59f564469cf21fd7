//! Why a queue stops.

/// An error that a real GPU would report too, or the queue's destruction.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The address is not mapped on this GPU, or is mapped read-only.
    Page {
        address: u64,
        read_only: bool,
    },
    Exception(Exception),
    /// The driver is destroying the queue, so there is nobody to tell.
    Destroyed,
}

/// The kernel driver's exception codes.
#[derive(Clone, Copy, Debug)]
pub enum Exception {
    Trap = 2,
    ApertureViolation = 6,
    InvalidDimensions = 16,
    TooMuchSharedMemory = 17,
    WorkgroupTooLarge = 21,
}

impl From<Exception> for Fault {
    fn from(exception: Exception) -> Self {
        Self::Exception(exception)
    }
}
