//! One module for each subcommand: its arguments and its printing.

mod abi;
mod check;
mod conform;
mod deps;
mod devices;
mod explain;
mod inspect;
mod kernels;
mod list;
mod new;

use crate::{Exit, manuals};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List every file on the plugin search path, with its verdict
    List(list::Args),
    /// Say whether this host would accept these plugins, without running them
    Check(check::Args),
    /// Show a plugin's manifest, or a program's images and entry table
    Inspect(inspect::Args),
    /// Show each platform's devices, or why it has none
    Devices(devices::Args),
    /// Run the conformance kit on a plugin
    Conform(conform::Args),
    /// Show a rule, why it exists and how to meet it
    Explain(explain::Args),
    /// Write the kit's kernel source and its contract, to build for your own target
    Kernels(kernels::Args),
    /// Write a working plugin to start from
    New(new::Args),
    /// Compare versions of the ABI
    Abi(abi::Args),
    /// Print package relations for a plugin or the runtime
    Deps(deps::Args),
    /// Write the man pages and shell completions
    #[command(name = "__manuals", hide = true)]
    Manuals(manuals::Args),
    /// Start one platform, for `devices`
    #[command(name = "__platform", hide = true)]
    Platform(devices::ChildArgs),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::List(args) => list::run(args),
            Self::Check(args) => check::run(args),
            Self::Inspect(args) => inspect::run(args),
            Self::Devices(args) => devices::run(args),
            Self::Conform(args) => conform::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Kernels(args) => kernels::run(args),
            Self::New(args) => new::run(args),
            Self::Abi(args) => abi::run(args),
            Self::Deps(args) => deps::run(args),
            Self::Manuals(args) => manuals::run(args),
            Self::Platform(args) => devices::run_child(args),
        }
    }
}
