//! Generates the files that Tenon commits, and gates changes to its released interfaces.

mod bind;
mod describe;
mod history;
mod plugin_abi;
mod plugin_header;
mod reference;
mod runtime_api;
mod spec;
mod text;

use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::history::History;
use crate::plugin_abi::PluginAbi;
use crate::runtime_api::RuntimeApi;
use crate::text::File;

const USAGE: &str = "\
usage: cargo xtask COMMAND

  generate  write the headers, the fingerprints, the open snapshots, the version script,
            the specification and the reference for the C API
  check     fail if one of those is stale
  release   generate, then freeze the open version of the plugin ABI and the C API

Each fails if a released interface has changed without the right version and a changelog entry.";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let command = match arguments.join(" ").as_str() {
        "generate" => generate,
        "check" => check,
        "release" => release,
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match Sources::read().and_then(|sources| command(&sources)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The interfaces as the source declares them, once they have passed the gate.
struct Sources {
    plugin: PluginAbi,
    runtime: RuntimeApi,
    plugin_history: History,
    runtime_history: History,
}

impl Sources {
    fn read() -> Result<Self> {
        let plugin = PluginAbi::read()?;
        let snapshot = plugin.snapshot()?;
        let runtime = RuntimeApi::read(&plugin)?;
        let runtime_snapshot = runtime.snapshot(&plugin, snapshot.version);
        Ok(Self {
            plugin,
            runtime,
            plugin_history: History::open("abi/snapshots", snapshot)?,
            runtime_history: History::open("capi/snapshots", runtime_snapshot)?,
        })
    }

    fn files(&self) -> Result<Vec<File>> {
        let (plugin, minors) = (&self.plugin, self.plugin_history.minors());
        let mut files = vec![
            File::new("headers/tenon/plugin.h", plugin_header::header(plugin, &minors)?),
            File::new("headers/tenon/runtime.h", self.runtime.header()?),
            File::new("abi/src/layouts.rs", plugin_header::layouts(plugin, &minors)?),
            File::new(spec::PAGE, spec::page(plugin, &minors)?),
        ];
        let minors = self.runtime_history.minors();
        files.push(File::new("capi/libtenon.map", runtime_api::version_script(&minors)?));
        files.extend(reference::files(&self.runtime, plugin, &minors)?);
        files.extend(self.plugin_history.draft_file()?);
        files.extend(self.runtime_history.draft_file()?);
        Ok(files)
    }
}

fn generate(sources: &Sources) -> Result<()> {
    write(sources.files()?)
}

fn check(sources: &Sources) -> Result<()> {
    let stale = sources.files()?.into_iter().filter(File::is_stale);
    let paths: Vec<_> = stale.map(|file| file.path).collect();
    if !paths.is_empty() {
        bail!("stale: {}; run `cargo xtask generate`", paths.join(", "));
    }
    Ok(())
}

fn release(sources: &Sources) -> Result<()> {
    let mut files = sources.files()?;
    files.extend(sources.plugin_history.ledger_after_release()?);
    files.extend(sources.runtime_history.ledger_after_release()?);
    write(files)
}

/// Leaves the files that are fresh untouched, so that nothing is rebuilt for them.
fn write(files: Vec<File>) -> Result<()> {
    for file in files.into_iter().filter(File::is_stale) {
        file.write()?;
        println!("wrote {}", file.path);
    }
    Ok(())
}
