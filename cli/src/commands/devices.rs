//! `tenon devices`: each platform's devices, or why it has none.
//!
//! Drivers crash and hang, so each platform starts in a process of its own, and all at once.

mod probe;

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use anyhow::Context;
use serde_json::{Value, json};
use tenon_conformance::process::{self, Account, End, StopSignal, supervisor};
use tenon_loader::Candidate;

use self::probe::{Device, Platform, Status};
use crate::output::{self, BAD, GOOD, Inert, NOTE, outln};
use crate::{Exit, plugins, verdicts};

const MOST_AT_ONCE: usize = 8;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Installed names or paths [default: every plugin on the search path]
    #[arg(value_name = "PLUGIN")]
    plugins: Vec<OsString>,
    /// The time that each platform has to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

/// The hidden command that watches one platform.
#[derive(Debug, clap::Args)]
pub struct ChildArgs {
    timeout: u64,
    plugin: OsString,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let mut errors = Vec::new();
    let candidates: Vec<Candidate> = if args.plugins.is_empty() {
        let found = plugins::installed()?;
        found.warnings().iter().for_each(output::warn);
        errors = found.errors();
        found.candidates.into_iter().filter(|it| it.is_accepted() || it.is_refused()).collect()
    } else {
        let resolved = args.plugins.iter().map(|name| Ok(plugins::resolve(name)?.1));
        resolved.collect::<anyhow::Result<_>>()?
    };

    let stop = &StopSignal::new()?;
    let mut platforms = Vec::new();
    for batch in candidates.chunks(MOST_AT_ONCE) {
        thread::scope(|scope| {
            let start = |candidate| scope.spawn(move || examine(candidate, args.timeout, stop));
            let threads: Vec<_> = batch.iter().map(start).collect();
            for (candidate, thread) in batch.iter().zip(threads) {
                let platform = thread.join().expect("examining a platform does not panic")?;
                if !args.json {
                    print(candidate, &platform);
                }
                platforms.push(platform);
            }
            anyhow::Ok(())
        })?;
    }

    if args.json {
        let entries = candidates.iter().zip(&platforms).map(|(candidate, platform)| {
            let mut entry = json!(platform);
            entry["plugin"] = verdicts::candidate_json(candidate);
            entry
        });
        output::json(&json!({ "schema": 1, "platforms": entries.collect::<Value>() }))?;
    }
    Ok(verdicts::finish(platforms.iter().any(|it| it.status.is_fault()), &errors))
}

pub fn run_child(ChildArgs { timeout, plugin }: ChildArgs) -> anyhow::Result<Exit> {
    let (gate, candidate) = plugins::resolve(&plugin)?;
    let work = || json!(probe::probe(&gate, &candidate)).to_string();
    // SAFETY: this process has started no thread and no child.
    let account = unsafe { supervisor::watch(Duration::from_secs(timeout), work) }?;
    outln!("\n{}", json!(account));
    Ok(Exit::Good)
}

fn examine(candidate: &Candidate, timeout: u64, stop: &StopSignal) -> anyhow::Result<Platform> {
    if let Err(reason) = &candidate.verdict {
        let status = if candidate.is_refused() { Status::Refused } else { Status::Skipped };
        return Ok(Platform::without_devices(status, reason));
    }
    let mut command = Command::new(env::current_exe()?);
    command.args(["__platform", "--", &timeout.to_string()]);
    match candidate.source.path() {
        Some(path) => command.arg(path),
        None => command.args(&candidate.name),
    };
    let Account { end, answer, output, .. } = process::supervise(command, stop)
        .with_context(|| format!("cannot start a process for {candidate}"))?;

    let answer: Option<Platform> = answer.and_then(|text| serde_json::from_str(&text).ok());
    let abnormal_end = match end {
        End::Clean if answer.is_some() => None,
        End::TimedOut => Some((Status::Timeout, format!("did not finish within {timeout} s"))),
        End::Signalled(signal) => {
            Some((Status::Crash, format!("died of {}", process::describe_signal(signal))))
        }
        End::Exited(code) => Some((Status::Crash, format!("called exit({code})"))),
        End::Clean | End::Stopped | End::Lost(_) => {
            Some((Status::Crash, "was stopped before it answered".into()))
        }
    };
    // One that answered and then crashed while exiting keeps its devices.
    let mut platform = answer.unwrap_or_else(|| Platform::without_devices(Status::Crash, ""));
    if let Some((status, message)) = abnormal_end {
        (platform.status, platform.message) = (status, Some(message));
    }
    Ok(Platform { output, ..platform })
}

fn print(candidate: &Candidate, platform: &Platform) {
    let (style, headline) = match (platform.status, platform.devices.len()) {
        (Status::Ok, 1) => (GOOD, "1 device".into()),
        (Status::Ok, count) => (GOOD, format!("{count} devices")),
        (status, _) => (if status.is_fault() { BAD } else { NOTE }, status.to_string()),
    };
    outln!("{}: {style}{headline}{style:#}", Inert(candidate));
    platform.message.iter().flat_map(|it| it.lines()).for_each(|line| outln!("  {}", Inert(line)));
    platform.driver.iter().for_each(|driver| outln!("  driver: {}", Inert(driver)));
    for Device { index, name, architecture, memory_size, compute_units, pci_address, .. } in
        &platform.devices
    {
        let memory = *memory_size as f64 / f64::from(1 << 30);
        let place = pci_address.as_ref().map(|it| format!(", at {it}")).unwrap_or_default();
        let details = format!("{architecture}, {compute_units} units, {memory:.1} GiB{place}");
        outln!("  {index}  {}  ({})", Inert(name), Inert(details));
    }
    if platform.status.is_fault() {
        platform.output.lines().for_each(|line| outln!("  | {}", Inert(line)));
    }
}
