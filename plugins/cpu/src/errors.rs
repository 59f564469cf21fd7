//! Failures that several parts of the plugin report.

use tenon_sdk::{Error, status};

/// The heap has no room for the plugin's own record of `what`.
#[cold]
pub(crate) fn no_memory(what: &str) -> Error {
    Error::new(status::OUT_OF_MEMORY, format_args!("the host has no memory for {what}"))
}
