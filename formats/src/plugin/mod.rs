//! What a plugin or a runtime says about itself, read from its file without loading it.

mod dynamic;
mod file;
mod keys;
mod manifest;
mod nesting;
mod runtime;

pub use crate::machine::{Machine, UnknownMachine};
pub use file::{FileError, SharedObject, open_regular};
pub use keys::{ManifestError, line_of};
pub use manifest::{Bootstrap, Manifest};
pub use nesting::{MAX_NESTING, TooDeep, check_nesting};
pub use runtime::{HOST_EXTENSIONS, RUNTIME_NOTE_TYPE, RuntimeInfo, RuntimeNote};
