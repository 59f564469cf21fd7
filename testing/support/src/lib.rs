//! Builds the shared objects and C programs that tests need, and runs commands with a time limit.
//!
//! Everything here panics on failure, with the command and its output.

mod build;
mod cc;
mod run;

pub use build::{cdylib, command, stage, tools, workspace};
pub use cc::Cc;
pub use run::{Finished, Run};
