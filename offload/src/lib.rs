//! A liboffload for programs built against LLVM 22, on the Tenon runtime.
//!
//! It reaches devices only through `libtenon.so.1`, so OpenMP, this API and Tenon's own share
//! devices and memory, and the site's policy and profilers apply to all three.
//!
//! `api` declares LLVM's interface, `calls` implements it, and `objects` are what its handles stand
//! for. A `session` holds them from the first `olInit` to the last `olShutDown`.
//!
//! - A handle is a checked number, so a stale one is an error. Checking it takes no lock and writes
//!   nothing, and neither does a launch or a sync on a queue that has a stream of its own.
//! - Any function may be called from a library's constructor, which holds the loader's lock. So no
//!   lock here is held while the runtime starts a plugin, opens a device or loads an image.
//! - There is no exit handler. The runtime's own shuts each plugin down before its driver goes.

mod api;
mod calls;
mod error;
mod handle;
mod objects;
mod session;

use tenon_capi_allocator as _;
