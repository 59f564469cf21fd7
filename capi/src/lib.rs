//! `libtenon.so.1`: a thin C face on the runtime's engine. Internal to Tenon.
//!
//! Each function is declared and documented in `tenon-capi-sys`. Here its pointers are checked and
//! its result is translated; every other check is the engine's.

mod boundary;
mod copy;
mod device;
mod lifecycle;
mod memory;
mod module;
mod program;
mod stream;
mod tools;

use tenon_capi_allocator as _;

// Names each declared function in the module of its topic, so that one which is not defined fails
// the build.
include!(concat!(env!("OUT_DIR"), "/declared.rs"));
