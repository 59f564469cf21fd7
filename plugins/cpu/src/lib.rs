//! The CPU reference plugin: four logical devices on the host's own cores.
//!
//! Internal to Tenon: any release may change this crate. The plugin itself is stable.
//!
//! # Design
//!
//! - **No thread before work needs one.** A small blocking launch runs on its caller's thread, and
//!   takes no lock. Workers start for queued work and for grids worth spreading.
//! - **A thread that waits for a stream runs what no worker has begun.** That makes a launch
//!   followed by a sync cheap, and a constructor never depends on another thread.
//! - **Each load is a private copy**, so it has its own globals. It leaves no file behind, and holds
//!   no descriptor unless a debugger or a sanitizer needs one.
//! - **A full heap is a status.** After `init`, what a call allocates may fail, and waiting,
//!   releasing and closing need no memory.

mod device;
mod errors;
mod extensions;
mod function;
mod kernel;
mod launch;
mod memory;
mod module;
mod platform;
mod processor;
mod racy;
mod scheduler;
mod settings;
mod stamp;
mod stream;
mod transfer;

pub use platform::Cpu;
use tenon_sdk::Manifest;

const MANIFEST: Manifest = Manifest::new("cpu", env!("CARGO_PKG_VERSION"))
    .abi(1, 2)
    .formats(&["cpu-grid", "cpu-function"]);
