//! Runs checks, each in a process of its own, and makes the report.
//!
//! Those processes are started from [`Plan::worker`], a command that calls [`serve`].

mod devices;
mod files;
mod job;
mod select;
mod verdict;

use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use tenon_abi::Version;

use crate::check::Check;
use crate::checks;
pub use crate::process::StopSignal;
use crate::report::{self, Coverage, Entry, Reason, Report, Verdict};
use crate::waivers::{self, Waiver};
pub use job::{run_here, serve};
pub use select::select;

/// What to check, and how.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The program, and its first arguments, that gives one more argument to [`serve`].
    pub worker: (PathBuf, Vec<OsString>),
    /// The plugin's file, or none for the plugin that is built into the worker.
    pub plugin: Option<PathBuf>,
    /// The name in its manifest.
    pub name: Option<String>,
    /// The version in its manifest.
    pub version: Option<String>,
    /// The one device to test. With none, the first has every check, and each other a short pass.
    pub device: Option<u32>,
    /// The seed of every random choice.
    pub seed: u64,
    /// Kernel images to use in place of the kit's own.
    pub kernels: Vec<PathBuf>,
    /// Ids of checks, groups and rules. With none, every check runs.
    pub filter: Vec<String>,
    /// The failures to accept.
    pub waivers: Vec<Waiver>,
    /// How many checks run at once.
    pub jobs: NonZeroUsize,
    /// How long each may take.
    pub timeout: Duration,
    /// Whether a best-effort pass makes the run incomplete.
    pub strict: bool,
    /// Whether to print each call into the plugin on standard error.
    pub trace_calls: bool,
}

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A filter chooses nothing.
    #[error("{0}")]
    Filter(String),
    /// A waiver names something that the kit does not check.
    #[error(transparent)]
    Waiver(#[from] waivers::Error),
    /// The plugin or a kernel image cannot be read.
    #[error("cannot read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    /// The system would not run a check.
    #[error("cannot start a process for a check")]
    Process(#[source] io::Error),
    /// The [`StopSignal`] was raised, or a check's process was told to end.
    #[error("the run was interrupted")]
    Interrupted,
}

/// News of a run, which may come from several threads at once.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A check has started.
    Started(&'static Check),
    /// A check has ended. Its waiver is applied, but not yet known to be stale.
    Ended(&'a Entry),
}

impl Plan {
    /// A full run on the first device, with the default limits and the seed 0.
    pub fn new(worker: (PathBuf, Vec<OsString>), plugin: Option<PathBuf>) -> Self {
        // Each job has its own driver context, and a GPU has memory for only a few.
        const MOST_JOBS: NonZeroUsize = NonZeroUsize::new(4).unwrap();
        Self {
            worker,
            plugin,
            name: None,
            version: None,
            device: None,
            seed: 0,
            kernels: Vec::new(),
            filter: Vec::new(),
            waivers: Vec::new(),
            jobs: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN).min(MOST_JOBS),
            timeout: Duration::from_secs(60),
            strict: false,
            trace_calls: false,
        }
    }

    /// The index of the device that has every chosen check.
    pub fn main_device(&self) -> u32 {
        self.device.unwrap_or(0)
    }

    /// Runs the chosen checks. When it returns, none of their processes is left.
    pub fn run(
        &self,
        stop: &StopSignal,
        progress: impl Fn(Progress) + Sync,
    ) -> Result<Report, Error> {
        let started = Instant::now();
        let chosen = select(&self.filter)?;
        select::validate(&self.waivers)?;
        let mut report = self.blank_report(|| stop.is_raised())?;

        let index = self.main_device();
        let probe = job::probe(self, index, stop)?;
        if let Ok(probe) = &probe {
            report.plugin.agreed_abi = Some(probe.abi.clone());
            report.driver = Some(probe.driver.clone());
            report.device = Some(report::Device {
                index,
                name: probe.device.clone(),
                architecture: probe.architecture.clone(),
                kernels: probe.kernels.clone(),
            });
            report.devices.push(devices::tested(index, Some(probe), Coverage::Full));
        }

        let count = probe.as_ref().map_or(0, |probe| probe.device_count);
        let others = OnceLock::new();
        report.checks = self.run_all(&chosen, stop, progress, |check| {
            let mut entry = job::check(self, check, index, stop)?;
            if check.id == checks::SHORT_PASS && self.device.is_none() {
                let tested = devices::test_others(self, &mut entry, count, stop)?;
                others.get_or_init(|| tested);
            }
            Ok(entry)
        })?;
        report.devices.extend(others.into_inner().unwrap_or_default());
        verdict::fail_stale_waivers(&mut report.checks, &self.waivers);
        (report.verdict, report.reason) = verdict::decide(&report, probe.err());
        report.seconds = started.elapsed().as_secs_f64();
        Ok(report)
    }

    /// The report on a plugin that the gate does not accept. It runs nothing.
    pub fn refuse(&self, reason: Reason) -> Result<Report, Error> {
        Ok(Report {
            verdict: Verdict::Nonconformant,
            reason: Some(reason),
            ..self.blank_report(|| false)?
        })
    }

    fn run_all(
        &self,
        chosen: &[&'static Check],
        stop: &StopSignal,
        progress: impl Fn(Progress) + Sync,
        run: impl Fn(&'static Check) -> Result<Entry, Error> + Sync,
    ) -> Result<Vec<Entry>, Error> {
        let mut order: Vec<_> = chosen.iter().copied().enumerate().collect();
        order.sort_by_key(|(_, check)| checks::turn(check));
        let entries: Vec<_> = chosen.iter().map(|_| OnceLock::new()).collect();
        let failure = OnceLock::new();
        let next = AtomicUsize::new(0);
        let work = || {
            while !stop.is_raised() {
                let turn = next.fetch_add(1, Ordering::Relaxed);
                let Some(&(index, check)) = order.get(turn) else { return };
                progress(Progress::Started(check));
                match run(check) {
                    Ok(mut entry) => {
                        verdict::waive(&mut entry, &self.waivers);
                        progress(Progress::Ended(entries[index].get_or_init(|| entry)));
                    }
                    Err(error) => {
                        failure.get_or_init(|| error);
                        stop.raise();
                    }
                }
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.jobs.get().min(chosen.len()) {
                scope.spawn(work);
            }
            work();
        });
        let entries: Option<Vec<_>> = entries.into_iter().map(OnceLock::into_inner).collect();
        entries.ok_or_else(|| failure.into_inner().unwrap_or(Error::Interrupted))
    }

    fn blank_report(&self, is_stopped: impl Fn() -> bool) -> Result<Report, Error> {
        let sha256 = |path| files::sha256(path, &is_stopped);
        let image = |path: &PathBuf| {
            let sha256 = files::sha256(path, &is_stopped)?;
            Ok(report::Image { path: path.display().to_string(), sha256 })
        };
        Ok(Report {
            schema: 1,
            verdict: Verdict::Incomplete,
            reason: None,
            plugin: report::Plugin {
                path: self.plugin.as_ref().map(|path| path.display().to_string()),
                name: self.name.clone(),
                version: self.version.clone(),
                agreed_abi: None,
                // The gate has its own words for what cannot be read, such as a FIFO.
                sha256: self.plugin.as_deref().and_then(|path| sha256(path).ok()),
            },
            kit: report::Kit {
                version: env!("CARGO_PKG_VERSION"),
                abi: Version::CURRENT.to_string(),
                checks: checks::all().count(),
            },
            driver: None,
            device: None,
            devices: Vec::new(),
            strict: self.strict,
            seed: self.seed,
            kernels: self.kernels.iter().map(image).collect::<Result<_, Error>>()?,
            filter: self.filter.clone(),
            seconds: 0.0,
            checks: Vec::new(),
        })
    }
}
