//! One process's work: how it is asked for, done, and judged.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Error, Plan, files};
use crate::check::{self, Check, Probe, Setup, Skip, Source, Violation};
use crate::process::{self, Account, End, StopSignal, supervisor};
use crate::report::{Entry, Finding, Outcome, Reason};
use crate::{checks, sanitizer, trace};

/// Paths are `OsString`s, which serialise even when they are not UTF-8.
#[derive(Serialize, Deserialize)]
struct Job {
    /// None asks for a probe.
    check: Option<String>,
    plugin: Option<OsString>,
    device: u32,
    is_alone: bool,
    is_other_device: bool,
    seed: u64,
    kernels: Vec<OsString>,
    timeout: Duration,
    /// An inherited descriptor on which to print every call.
    trace: Option<RawFd>,
}

impl Job {
    fn new(plan: &Plan, check: Option<&Check>, device: u32) -> Self {
        Self {
            check: check.map(|check| check.id.to_owned()),
            plugin: plan.plugin.clone().map(Into::into),
            device,
            is_alone: plan.device.is_some(),
            is_other_device: device != plan.main_device(),
            seed: plan.seed,
            kernels: plan.kernels.iter().map(Into::into).collect(),
            timeout: plan.timeout,
            trace: None,
        }
    }

    fn setup(
        &self,
        built_in: Option<Source>,
        is_stopped: impl Fn() -> bool,
    ) -> Result<Setup, Error> {
        let plugin = self.plugin.as_ref().map(|path| Source::File(path.into())).or(built_in);
        let kernels = self.kernels.iter().map(|path| files::read(path.as_ref(), &is_stopped));
        Ok(Setup {
            plugin: plugin
                .ok_or_else(|| Error::Process(io::Error::other("no plugin is built in")))?,
            device: self.device,
            is_alone: self.is_alone,
            is_other_device: self.is_other_device,
            time_limit: self.timeout,
            seed: self.seed,
            kernels: kernels.collect::<Result<_, _>>()?,
        })
    }

    fn run(mut self, plan: &Plan, stop: &StopSignal) -> Result<Account, Error> {
        let mut command = Command::new(&plan.worker.0);
        let trace = plan.trace_calls.then(standard_error).transpose()?;
        self.trace = trace.as_ref().map(AsRawFd::as_raw_fd);
        if let Some(descriptor) = self.trace {
            // SAFETY: `fcntl` may be called after a fork. It lets the descriptor be inherited.
            unsafe {
                command.pre_exec(move || {
                    libc::fcntl(descriptor, libc::F_SETFD, 0);
                    Ok(())
                })
            };
        }
        command.args(&plan.worker.1).arg(json(&self)).envs(sanitizer::environment());
        match process::supervise(command, stop) {
            Ok(Account { end: End::Stopped, .. }) => Err(Error::Interrupted),
            Err(_) if stop.is_raised() => Err(Error::Interrupted),
            account => account.map_err(Error::Process),
        }
    }
}

fn standard_error() -> Result<OwnedFd, Error> {
    io::stderr().as_fd().try_clone_to_owned().map_err(Error::Process)
}

/// Does the job that a [`Plan`] passed to its worker, and writes the account to `out`, which is the
/// worker's standard output. `built_in` is the plugin of a plan that names no file.
///
/// # Safety
///
/// The process must have one thread and no children, and must exit when this returns.
pub unsafe fn serve(job: &str, built_in: Option<Source>, mut out: impl Write) -> Result<(), Error> {
    let job: Job = serde_json::from_str(job).map_err(|error| Error::Process(error.into()))?;
    let setup = job.setup(built_in, supervisor::is_stopped)?;
    let unknown = |id| Error::Filter(format!("there is no check `{id}`"));
    let check = job.check.as_deref().map(|id| checks::find(id).ok_or_else(|| unknown(id)));
    let check = check.transpose()?;
    trace::keep_calls();
    if let Some(descriptor) = job.trace {
        let mut label = check.map_or("probe", |check| check.id).to_owned();
        if job.is_other_device {
            label += &format!(" on device {}", job.device);
        }
        // SAFETY: the runner left it open for this.
        trace::print_calls(unsafe { File::from_raw_fd(descriptor) }, label);
    }
    let work = || match check {
        Some(check) => json(&finding(check.run(&setup))),
        None => json(&check::probe(&setup)),
    };
    // SAFETY: the caller makes the same promise.
    let mut account = unsafe { supervisor::watch(job.timeout, work) }.map_err(Error::Process)?;
    if account.end != End::Clean {
        account.calls = trace::last_calls();
    }
    writeln!(out, "\n{}", json(&account)).map_err(Error::Process)
}

/// Runs one check in this process, for a debugger: with no time limit, and the plugin's output left
/// where it goes. The process must not have started a thread.
pub fn run_here(
    plan: &Plan,
    check: &'static Check,
    built_in: Option<Source>,
) -> Result<Entry, Error> {
    let (setup, started) = (
        Job::new(plan, Some(check), plan.main_device()).setup(built_in, || false)?,
        Instant::now(),
    );
    trace::keep_calls();
    trace::stop_at_failures();
    if plan.trace_calls {
        trace::print_calls(standard_error()?.into(), check.id.into());
    }
    Ok(entry(check, setup.device, finding(check.run(&setup)), String::new(), started))
}

pub(super) fn probe(
    plan: &Plan,
    device: u32,
    stop: &StopSignal,
) -> Result<Result<Probe, String>, Error> {
    let account = Job::new(plan, None, device).run(plan, stop)?;
    // How a plugin exits is for the checks to judge. The report should still name its device.
    Ok(answer(&account).unwrap_or_else(|| Err(abnormal_end(&account, plan.timeout).message)))
}

pub(super) fn check(
    plan: &Plan,
    check: &'static Check,
    device: u32,
    stop: &StopSignal,
) -> Result<Entry, Error> {
    let started = Instant::now();
    let account = Job::new(plan, Some(check), device).run(plan, stop)?;
    let finding = match (&account.end, answer::<Finding>(&account)) {
        (End::Clean, Some(finding)) => finding,
        (_, earlier) => {
            let Finding { outcome, message, .. } = abnormal_end(&account, plan.timeout);
            // A broken rule that was seen before the end is the likelier cause of it.
            let earlier = earlier.filter(|finding| finding.outcome == Outcome::Fail);
            let rule = Some(check.rules[0].to_owned());
            let blame = earlier.unwrap_or(Finding {
                rule,
                calls: account.calls,
                ..Finding::new(outcome, "")
            });
            Finding { outcome, message, ..blame }
        }
    };
    Ok(entry(check, device, finding, account.output, started))
}

fn entry(
    check: &'static Check,
    device: u32,
    finding: Finding,
    output: String,
    started: Instant,
) -> Entry {
    let Check { id, sentence, rules, .. } = *check;
    let seconds = started.elapsed().as_secs_f64();
    Entry {
        id,
        title: sentence,
        rules,
        device,
        finding,
        output,
        waiver: None,
        rerun: None,
        seconds,
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data always serialises")
}

fn answer<T: DeserializeOwned>(account: &Account) -> Option<T> {
    serde_json::from_str(account.answer.as_deref()?).ok()
}

fn finding(outcome: check::Outcome) -> Finding {
    let broken = |outcome, Violation { rule, expected, actual, calls }| Finding {
        message: format!(
            "{rule}: expected {expected}; got {}",
            actual.lines().next().unwrap_or("")
        ),
        rule: Some(rule),
        expected: Some(expected),
        actual: Some(actual),
        calls,
        ..Finding::new(outcome, "")
    };
    match outcome {
        check::Outcome::Pass => Finding::new(Outcome::Pass, ""),
        check::Outcome::BestEffort(why) => {
            Finding { best_effort: true, ..Finding::new(Outcome::Pass, why) }
        }
        check::Outcome::Warn(violation) => broken(Outcome::Warn, violation),
        check::Outcome::Fail(violation) => broken(Outcome::Fail, violation),
        check::Outcome::Skip(skip, why) => {
            let missing = match skip {
                Skip::NoDevice => Some(Reason::NO_DEVICE),
                Skip::NoKernels => Some(Reason::NO_KERNELS),
                Skip::NotApplicable => None,
            };
            Finding { missing: missing.map(Into::into), ..Finding::new(Outcome::Skip, why) }
        }
    }
}

/// Describes a process that gave no answer, or gave one and then ended badly.
fn abnormal_end(account: &Account, timeout: Duration) -> Finding {
    let when = match account.answer {
        Some(_) => "while exiting, after the check had finished",
        None => "before the check had finished",
    };
    let message = match &account.end {
        End::TimedOut => format!("the process ran out of its {} s {when}", timeout.as_secs_f64()),
        End::Exited(status) => format!("the process exited with status {status} {when}"),
        End::Signalled(signal) => {
            format!("the process died of {} {when}", process::describe_signal(*signal))
        }
        End::Lost(how) => format!("the process that watched the check ended ({how})"),
        End::Clean | End::Stopped => "the process ended without a result".to_owned(),
    };
    let timed_out = account.end == End::TimedOut;
    Finding::new(if timed_out { Outcome::Timeout } else { Outcome::Crash }, message)
}
