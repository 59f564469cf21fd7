//! The declarations of `libtenon.so.1`. Internal to Tenon.
//!
//! They stand here once. `cargo xtask generate` writes `tenon/runtime.h`, the library's version
//! script, the reference and the man pages from this crate. `tenon-capi` does not compile unless it
//! defines and exports each function with this signature, and Rust clients of the shared library
//! call through it. It links nothing by itself.
//!
//! The handle types have the plugin ABI's names, but a runtime's handle is a checked number, never
//! the plugin's pointer. The rules common to all calls are at the top of `tenon/runtime.h`.

#![no_std]

mod calls;
mod types;

pub use calls::*;
pub use types::*;
