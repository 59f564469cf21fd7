//! The functions that programs call. `exports.map` lets their prefixes through.
//!
//! Each is unsafe for one reason: it trusts its pointers to be what clang emits or, for a routine,
//! what the specification demands of the caller.

mod copy;
mod data;
mod interop;
mod lifecycle;
mod region;
mod routines;
