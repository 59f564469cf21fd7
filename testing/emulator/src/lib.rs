//! Two emulated gfx1100 GPUs and their kernel driver, as a library to preload under AMD's own HIP
//! and ROCr. A test fixture: `docs/emulated-gpu.md` says how to use it.
//!
//! Imports run one way: `preload` -> `kfd` -> `queue` -> `dispatch` -> `isa` -> `memory`.
//!
//! What a real GPU would report, such as a page fault or a trap, goes to ROCr as the kernel driver
//! would send it. What is not emulated ends the process through `unsupported`.

mod clock;
mod dispatch;
mod events;
mod fault;
mod isa;
mod kfd;
mod memory;
mod poller;
mod preload;
mod queue;
mod thread;

use std::fmt::Display;

/// Says what the emulator cannot do, and ends the process.
fn unsupported(what: impl Display) -> ! {
    eprintln!("emulated gfx1100: {what}");
    std::process::abort()
}
