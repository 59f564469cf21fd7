//! Finds plugins, judges them by their bytes and the site's policy, and loads those that pass.
//!
//! Internal to Tenon: any release may change this crate.
//!
//! ```no_run
//! let found = tenon_loader::discover(&[])?;
//! for candidate in found.accepted() {
//!     let table: tenon_abi::Plugin = found.gate.load(candidate)?.table;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Design
//!
//! - **One gate.** [`Gate::judge`] serves discovery, loading and `tenon check`, and runs nothing.
//! - **No waiting.** There is no lock and no once-guard, since a caller may be a library's
//!   constructor. Threads that race do the same work, and get the same table.
//! - **Nothing is unmapped**, so a table stays valid for the life of the process.

mod call;
mod discovery;
mod file;
mod gate;
mod install;
mod load;
mod policy;
mod site;
pub mod trace;
mod verdict;

pub use call::{Failure, MAX_DEVICES, call, call_with_capacity, text};
pub use discovery::{Discovery, discover};
pub use file::{manifests, runtime_info};
pub use gate::{Gate, Host};
pub use load::{LoadError, Loaded, handshake, open};
pub use policy::{Policy, PolicyError};
pub use site::{Site, secure_var};
pub use tenon_formats::plugin::{HOST_EXTENSIONS, Machine, Manifest, RuntimeInfo, RuntimeNote};
pub use verdict::{BuiltIn, Candidate, Code, Reason, Source};
