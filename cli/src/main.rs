//! The `tenon` command: gates, inspects and tests Tenon plugins.

mod commands;

use std::process::ExitCode;

use clap::Parser;

/// Gate, inspect and test device plugins for the Tenon offload runtime
#[derive(Debug, Parser)]
#[command(name = "tenon", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// The exit status of every subcommand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// All is well.
    Good = 0,
    /// Refused, nonconformant or breaking.
    Bad = 1,
    /// Bad usage, a bad policy, or a path that cannot be read.
    Usage = 2,
    /// The kit found no device, or no kernels for it.
    Incomplete = 3,
}

fn main() -> ExitCode {
    let exit = Cli::parse().command.run().unwrap_or_else(|error| {
        anstream::eprintln!("tenon: {error:#}");
        Exit::Usage
    });
    ExitCode::from(exit as u8)
}
