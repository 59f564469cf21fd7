//! The mapping rules, on memories that are arrays of bytes.

mod fake;
mod model;
mod pointers;
mod queued;
mod threads;
