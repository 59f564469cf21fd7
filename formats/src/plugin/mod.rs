//! What a plugin or a runtime says about itself, read from its file without loading it.

mod dynamic;
mod file;
mod hazards;
mod keys;
mod manifest;
mod nesting;
mod notes;
mod pasted;
mod runtime;

pub use crate::machine::{Machine, UnknownMachine};
pub use file::{FileError, SharedObject, open_regular};
pub use hazards::Hazard;
pub use keys::{ManifestError, line_of};
pub use manifest::{Bootstrap, Manifest};
pub use nesting::{MAX_NESTING, TooDeep, check_nesting};
pub use pasted::pasted_character;
pub use runtime::{HOST_EXTENSIONS, RUNTIME_NOTE_TYPE, RuntimeInfo, RuntimeNote};
