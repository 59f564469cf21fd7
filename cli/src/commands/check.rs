//! `tenon check`: whether a host would accept these files. It runs none of them.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use tenon_abi::Version;
use tenon_formats::plugin::SharedObject;
use tenon_loader::{Candidate, Code, Gate, Host, Machine, RuntimeInfo, Site, Source};

use crate::{Exit, plugins, verdicts};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Plugin files, each judged by itself, and folders, judged together as a search path
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Judge for a runtime of this ABI version
    #[arg(long, value_name = "X.Y", conflicts_with = "runtime")]
    host_abi: Option<Version>,
    /// Judge for this libtenon.so, which is read and not loaded
    #[arg(long, value_name = "FILE")]
    runtime: Option<PathBuf>,
    /// Judge for this processor, such as aarch64, arm64 or aarch64-linux-gnu
    #[arg(long, value_name = "NAME")]
    machine: Option<Machine>,
    /// Apply this policy as well as the site's; may be repeated
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let mut gate = Gate { host: host(&args)?, policy: Site::detect().policy()? };
    args.policy.iter().try_for_each(|file| gate.policy.add_file(file))?;

    let (folders, files): (Vec<_>, Vec<_>) = args.paths.into_iter().partition(|it| it.is_dir());
    let found = gate.discover(&folders, &[]);
    let mut errors = found.errors();
    let mut candidates = Vec::new();
    for file in files {
        errors.extend(plugins::require_readable(&file).err().map(|error| format!("{error:#}")));
        // A dangling link or a closed file has a verdict too. What is not there has none.
        if file.symlink_metadata().is_ok() {
            candidates.push(found.gate.judge(Source::File(file)));
        }
    }
    candidates.extend(found.candidates);

    let mut warnings = policy_warnings(&found.gate, &candidates);
    warnings.extend(unknown_fingerprints(&found.gate.host));
    warnings.extend(candidates.iter().filter(|it| it.is_accepted()).flat_map(hazards));
    if errors.is_empty() {
        warnings.extend(nothing_checked(&candidates));
    }
    verdicts::report(&found.gate, &candidates, &warnings, &errors, args.json)
}

fn host(args: &Args) -> anyhow::Result<Host> {
    let mut host = match &args.runtime {
        Some(file) => {
            read_runtime(file).with_context(|| format!("--runtime {}", file.display()))?
        }
        None => Host::current(),
    };
    if let Some(abi) = args.host_abi {
        host.runtime = RuntimeInfo::at(abi);
    }
    if let Some(machine) = args.machine {
        if args.runtime.is_some() && machine != host.machine {
            anyhow::bail!("--machine is {machine}, but the runtime is built for {}", host.machine);
        }
        host.machine = machine;
    }
    Ok(host)
}

fn read_runtime(file: &Path) -> anyhow::Result<Host> {
    let object = SharedObject::open(file).map_err(|error| anyhow!("it {error}"))?;
    let runtime = tenon_loader::runtime_info(&object).map_err(|reason| anyhow!("it {reason}"))?;
    let runtime = runtime.context("it is not a Tenon runtime: it has no runtime note")?;
    Ok(Host { runtime, machine: object.machine() })
}

/// A site's policy may rightly name plugins that are installed, and are not being checked.
fn policy_warnings(gate: &Gate, checked: &[Candidate]) -> Vec<String> {
    if gate.policy.warnings(checked).is_empty() {
        return Vec::new();
    }
    let installed = gate.clone().discover(&Site::detect().folders, &plugins::built_in());
    gate.policy.warnings(checked.iter().chain(&installed.candidates))
}

/// The gate accepts these, since the host at hand may load them.
fn hazards(plugin: &Candidate) -> Vec<String> {
    let found = plugin.source.path().and_then(|path| SharedObject::open(path).ok()?.hazards().ok());
    found.iter().flatten().map(|hazard| format!("{} {hazard}", plugin.source)).collect()
}

fn unknown_fingerprints(Host { runtime, .. }: &Host) -> Option<String> {
    let newest = runtime.abi;
    let first = (0..=newest.minor)
        .map(|minor| Version::new(newest.major, minor))
        .find(|version| !runtime.layouts.contains_key(version))?;
    let versions =
        if first == newest { format!("{first}") } else { format!("{first} to {newest}") };
    Some(format!(
        "this command does not know the fingerprint of ABI {versions}, and takes a plugin's on \
         trust; to compare them, give that libtenon.so with --runtime"
    ))
}

/// Skipping is no fault, but a build should not pass unnoticed with nothing checked.
fn nothing_checked(candidates: &[Candidate]) -> Option<String> {
    let foreign = candidates.iter().any(|it| verdicts::has_code(it, Code::WrongMachine));
    let hint = if foreign { "; --machine chooses the processor to judge for" } else { "" };
    let none = !candidates.iter().any(|it| it.is_accepted() || it.is_refused());
    none.then(|| format!("no plugin was accepted or refused{hint}"))
}
