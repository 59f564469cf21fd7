//! The exported calls of the simulated CUDA and HIP drivers. Internal to Tenon's tests.
//!
//! Each face holds its vendor's signatures, numbers and quirks, and the engine does the rest. The
//! `tenon-sim` crate links this library once for each simulated release.

mod common;
mod cuda;
mod hip;
mod pointers;
