//! What was written for each released ABI, and is kept in `frozen/`, works with today's Tenon.

mod files;
mod frozen;
mod host;
mod plugin;
mod program;
mod sdk;

use std::ffi::OsStr;
use std::process::Command;

use serde_json::Value;
use tenon_test_support::{Finished, command, stage};

/// A command with none of the user's settings for Tenon.
fn unconfigured(program: impl AsRef<OsStr>) -> Command {
    let mut command = command(program);
    command.env_remove("TENON_PLUGIN_PATH").env_remove("TENON_POLICY");
    command
}

/// Today's command, asked for JSON.
fn tenon(subcommand: &str) -> Command {
    let mut tenon = unconfigured(stage(&["cli"]).join("bin/tenon"));
    tenon.args([subcommand, "--json"]);
    tenon
}

fn json(run: &Finished) -> Value {
    serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}: {run}"))
}

/// Asserts that the frozen host or program succeeded on this plugin.
#[track_caller]
fn assert_computed(run: Finished, plugin: &str) {
    assert_eq!(run.success().stdout, format!("{plugin}: 1000 of 1000 words are right\n"));
}
