//! What the simulated CUDA and HIP drivers have in common. Internal to Tenon's tests.
//!
//! - **Device memory is out of the host's reach.** Its addresses lie in a range that the host has
//!   reserved and cannot touch. Kernels run in a process of their own, which maps the context's
//!   allocations at those same addresses. So no pointer is ever translated, a kernel cannot read
//!   pageable memory, and a trap ends that process and not the program.
//! - **Nothing runs before it must.** Work is queued, and starts when a caller waits for it or asks
//!   about it. The engine has no thread, but for a host callback while it runs.
//! - **Misuse is loud.** Where the vendor documents an error code, the call returns it. Where the
//!   vendor promises nothing, [`misuse!`] names the call and aborts the process.

mod arena;
mod callback;
mod capture;
pub mod code;
mod context;
mod driver;
mod event;
mod hardware;
mod host_build;
mod journal;
mod launch;
mod memory;
mod module;
mod process;
mod registration;
mod report;
mod settings;
mod stream;
mod work;

pub use callback::Callback;
pub use capture::exchange_capture_mode;
pub use driver::{Call, Driver, Handle, State};
pub use hardware::{Hardware, Vendor};
pub use journal::{abort, note};
pub use launch::{Arguments, Shape};
pub use memory::Memory;
pub use module::{Function, Refusal};
pub use report::{Kind, Report};
pub use settings::{Failure, Settings};
pub use stream::Point;
pub use work::Work;
