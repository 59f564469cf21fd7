//! What a GPU's kernels need beyond their arguments: a grid, and what the device runtime in their
//! image expects the host to have done.

mod runtime;
mod shape;

pub use runtime::{Heap, Runtime};
pub use shape::Kernel;
