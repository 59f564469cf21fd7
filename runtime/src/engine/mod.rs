//! The runtime itself, in terms of checked handles. Internal to Tenon: nothing here is stable.
//!
//! The Rust API and the C API are both thin layers over this, so each check is written once.
//! `docs/architecture.md` describes its objects and who owns them.
//!
//! Three rules hold throughout:
//!
//! - No lock is held while a plugin, the dynamic loader or a subscriber runs.
//! - A device or a module is not freed while a thread's hazard names it.
//! - A device's locks are taken only inside a call on that device. So a forked child can tell from
//!   the hazards whether it may have inherited one.

// Its only outside user is `tenon-capi`, whose declarations carry the full comments.
#![allow(missing_docs)]

mod call;
mod counted;
pub mod device;
mod handles;
mod hazard;
pub mod heap;
mod instance;
pub mod launch;
mod log;
pub mod memory;
pub mod module;
mod platform;
mod process;
pub mod registry;
pub mod session;
mod single_flight;
mod state;
pub mod stream;
mod sync;
mod text;
mod thread;
pub mod tools;

pub use handles::Handle;
pub use memory::ranges::{MEMORY_FOREIGN, MEMORY_GLOBAL, MEMORY_MANAGED, MEMORY_REGISTERED};
pub use text::Text;
