//! `tenon conform`.

mod interrupt;
mod pipes;
mod print;
mod progress;
mod rerun;

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Read};
use std::num::NonZeroUsize;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use tenon_conformance::check::{Check, Source};
use tenon_conformance::report::{Outcome, Reason, Report, Verdict, junit};
use tenon_conformance::runner::{self, Plan};
use tenon_conformance::waivers::{self, Waiver};
use tenon_loader::{BuiltIn, Candidate};

use crate::{Exit, output, plugins};

#[derive(Debug, clap::Args)]
#[command(after_help = "Exit status: 0 nothing failed, 1 nonconformant or refused, 2 bad usage, \
                        3 no device, no kernels for it, or a best effort under --strict.")]
pub struct Args {
    /// A plugin's file, or the name of an installed one
    #[arg(required_unless_present_any = ["list", "worker"], value_hint = clap::ValueHint::FilePath)]
    plugin: Option<OsString>,
    /// Run only these checks, groups or rules, such as POOL,MEM-02
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    filter: Vec<String>,
    /// List the checks instead of running them
    #[arg(long, conflicts_with_all = ["junit", "in_process"])]
    list: bool,
    /// Test this device alone, as `tenon devices` numbers them [default: the first in full, and
    /// each other in short]
    #[arg(long, value_name = "INDEX")]
    device: Option<u32>,
    /// Call the run incomplete if a check passes only as a best effort
    #[arg(long)]
    strict: bool,
    /// How many checks run at once [default: one for each core, up to 4]
    #[arg(long, short, value_name = "COUNT")]
    jobs: Option<NonZeroUsize>,
    /// The time limit of each check [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The seed of the random checks [default: a new one]
    #[arg(long, value_name = "NUMBER")]
    seed: Option<u64>,
    /// An image built from the source that `tenon kernels` writes; repeat it for each
    #[arg(long, value_name = "IMAGE")]
    kernels: Vec<PathBuf>,
    /// Accept the failures that this TOML file lists
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Run the one check that --filter chooses in this process, for a debugger
    #[arg(long, requires = "filter", conflicts_with_all = ["json", "junit", "waivers", "jobs", "timeout"])]
    in_process: bool,
    /// Print each call into the plugin, with its arguments and result, on standard error
    #[arg(long)]
    trace_calls: bool,
    /// How the runner starts its own processes. Not an interface: it may change in any release.
    #[arg(long, hide = true, exclusive = true)]
    worker: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    if let Some(job) = &args.worker {
        // SAFETY: the command has started no thread or child, and exits when this returns.
        unsafe { runner::serve(job, built_in(), io::stdout()) }?;
        return Ok(Exit::Good);
    }
    let chosen = runner::select(&args.filter)?;
    let Some(plugin) = args.plugin.as_deref().filter(|_| !args.list) else {
        print::list(&chosen, args.json)?;
        return Ok(Exit::Good);
    };

    let (_, candidate) = plugins::resolve(plugin)?;
    let plan = plan(&args, &candidate)?;
    if args.in_process && candidate.is_accepted() {
        return run_here(&plan, &chosen);
    }
    // Made now, so that a bad path costs no run, and a run that dies leaves no earlier verdict.
    let junit = args
        .junit
        .as_deref()
        .map(|path| Ok::<_, anyhow::Error>((path, create(path, &args, &plan)?)));
    let junit = junit.transpose()?;

    let report = match &candidate.verdict {
        Ok(_) => supervise(&plan, chosen.len()),
        Err(reason) => plan.refuse(Reason::new(reason.code.name(), reason.to_string())),
    };
    let mut report = report.map_err(|error| match (error, &args.waivers) {
        (runner::Error::Waiver(error), Some(path)) => anyhow!("{}: {error}", path.display()),
        (error, _) => error.into(),
    })?;
    for entry in report.checks.iter_mut().filter(|entry| entry.finding.rule.is_some()) {
        entry.rerun = Some(rerun::command(&plan, entry));
    }

    match args.json {
        true => output::json(&report)?,
        false => print::report(&report, &candidate),
    }
    if let Some((path, file)) = junit {
        junit::write(&report, BufWriter::new(file)).with_context(|| cannot_write(path))?;
    }
    Ok(exit(&report))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("expected a number of seconds above 0")
}

fn built_in() -> Option<Source> {
    let BuiltIn { manifest, register } = plugins::built_in().into_iter().next()?;
    Some(Source::BuiltIn { register, manifest })
}

fn plan(args: &Args, candidate: &Candidate) -> anyhow::Result<Plan> {
    let program = env::current_exe().context("cannot find this program's own file")?;
    let worker = (program, vec!["conform".into(), "--worker".into()]);
    // Absolute, so that the command which reruns a check works from any folder.
    let defaults = Plan::new(worker, candidate.source.path().map(path::absolute).transpose()?);
    Ok(Plan {
        name: candidate.name.clone(),
        version: candidate.version.as_ref().map(ToString::to_string),
        device: args.device,
        // Small enough to type, and for any reader of JSON to hold exactly.
        seed: args.seed.unwrap_or_else(|| RandomState::new().hash_one(()) >> 32),
        kernels: args.kernels.iter().map(path::absolute).collect::<Result<_, _>>()?,
        filter: args.filter.clone(),
        waivers: args.waivers.as_deref().map(read_waivers).transpose()?.unwrap_or_default(),
        jobs: args.jobs.unwrap_or(defaults.jobs),
        timeout: args.timeout.unwrap_or(defaults.timeout),
        strict: args.strict,
        trace_calls: args.trace_calls,
        ..defaults
    })
}

fn read_waivers(path: &Path) -> anyhow::Result<Vec<Waiver>> {
    let mut bytes = Vec::new();
    pipes::open(path)
        .and_then(|file| file.take(waivers::MAX_SIZE as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    waivers::parse(&bytes).with_context(|| path.display().to_string())
}

/// Empties the file for a report, unless the run needs what is in it.
fn create(path: &Path, args: &Args, plan: &Plan) -> anyhow::Result<File> {
    let mut inputs = plan.plugin.iter().chain(&plan.kernels).chain(&args.waivers);
    if let Ok(path) = path.canonicalize()
        && inputs.any(|input| input.canonicalize().is_ok_and(|input| input == path))
    {
        bail!("--junit would overwrite {}, which this run reads", path.display());
    }
    pipes::create(path).with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn supervise(plan: &Plan, checks: usize) -> Result<Report, runner::Error> {
    let stop = interrupt::catch().map_err(runner::Error::Process)?;
    let display = progress::Display::new(checks, !plan.trace_calls);
    let report = plan.run(stop, |news| display.show(news));
    drop(display);
    interrupt::release();
    report
}

fn run_here(plan: &Plan, chosen: &[&'static Check]) -> anyhow::Result<Exit> {
    let [check] = chosen else {
        bail!("--in-process runs one check, and the filter chooses {}; see --list", chosen.len());
    };
    let entry = runner::run_here(plan, check, built_in())?;
    print::details(&entry);
    Ok(match entry.finding.outcome {
        outcome if outcome.is_bad() => Exit::Bad,
        Outcome::Skip if entry.finding.missing.is_some() => Exit::Incomplete,
        Outcome::Pass if plan.strict && entry.finding.best_effort => Exit::Incomplete,
        _ => Exit::Good,
    })
}

fn exit(report: &Report) -> Exit {
    match report.verdict {
        Verdict::Conformant | Verdict::ConformantWithWaivers => Exit::Good,
        Verdict::Nonconformant => Exit::Bad,
        Verdict::Incomplete if report.passed_as_filtered() => Exit::Good,
        Verdict::Incomplete => Exit::Incomplete,
    }
}
