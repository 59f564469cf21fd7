//! What handles stand for.

mod allocation;
mod device;
mod program;
mod queue;
mod registration;
mod streams;

pub use allocation::{Allocation, Allocations};
pub use device::{Device, Platform};
pub use program::{Definition, Program, Symbol, WordKernel};
pub use queue::{Event, Queue};
