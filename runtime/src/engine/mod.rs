//! The runtime itself, in terms of checked handles. Internal to Tenon: nothing here is stable.
//!
//! The Rust API and the C API are both thin faces on this, so each check stands once.
//!
//! Two rules hold throughout. No lock is held while a plugin, the dynamic loader or a subscriber
//! runs. And nothing that a plugin's objects depend on is freed while a thread is
//! in a call on that plugin, which `lifecycle::Presence` tells.

// Its only outside user is `tenon-capi`, whose declarations carry the full comments.
#![allow(missing_docs)]

mod call;
pub mod device;
mod exit;
mod fork;
mod handles;
mod idle;
mod instance;
pub mod launch;
mod lifecycle;
mod log;
pub mod memory;
pub mod module;
mod platform;
mod ranges;
pub mod registry;
mod replay;
pub mod session;
pub mod stream;
mod sync;
mod text;
mod thread;
pub mod tools;
mod trace;

pub use handles::Handle;
pub use ranges::MEMORY_GLOBAL;
pub use text::Text;
