//! The `tenon` command: gates, inspects and tests Tenon plugins.

mod commands;
mod manuals;
mod output;
mod plugins;
mod verdicts;

use std::process::ExitCode;

use clap::Parser;

const REFERENCE: &str = "\
Exit status:
  0  good
  1  refused, nonconformant or breaking
  2  bad usage, a bad policy, or a path that cannot be read
  3  incomplete: the kit found no device or no kernels, or --strict met a best-effort pass

Environment:
  TENON_PLUGIN_PATH  folders to search before the installed ones, separated by colons
  TENON_POLICY       a policy file that applies as well as /etc/tenon/policy.toml";

/// Gate, inspect and test device plugins for the Tenon offload runtime
#[derive(Debug, Parser)]
#[command(name = "tenon", version, after_long_help = REFERENCE)]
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
    // A parent may leave SIGCHLD ignored, and then no child could be waited for.
    // SAFETY: it sets no handler.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let exit = Cli::parse().command.run().and_then(|exit| output::finish().map(|()| exit));
    let exit = exit.unwrap_or_else(|error| {
        output::error(error);
        Exit::Usage
    });
    ExitCode::from(exit as u8)
}
