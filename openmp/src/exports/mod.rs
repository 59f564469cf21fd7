//! The functions that programs call. `exports.map` lets their prefixes through.
//!
//! Each is unsafe for one reason: it trusts its pointers to be what clang emits or, for a routine,
//! what the specification demands of the caller.

mod allocate;
mod copy;
mod data;
mod interop;
mod legacy;
mod lifecycle;
mod region;
mod routines;
mod unsupported;

use std::ffi::c_int;

use crate::report::warn;

const SUCCESS: c_int = 0;
const FAILURE: c_int = -1;

/// What a routine returns, with a warning that says why if it fails.
fn status(routine: &str, outcome: Result<(), String>) -> c_int {
    outcome.map_err(|why| warn(format_args!("{routine}: {why}"))).map_or(FAILURE, |()| SUCCESS)
}
