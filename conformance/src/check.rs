//! What a check is, what it is given, and what it gives back.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tenon_abi::RegisterFn;

use crate::rules::{self, Level, Rule};
use crate::subject::Subject;
use crate::trace;

/// One experiment on a plugin.
#[derive(Debug)]
pub struct Check {
    /// Such as `pool.acquire-past-the-limit`: the group of its first rule, then its own name.
    pub id: &'static str,
    /// What it shows when it passes.
    pub sentence: &'static str,
    /// The rules that it tests. The first takes the blame for a crash, a hang, or a failure that
    /// names no other.
    pub rules: &'static [&'static str],
    pub(crate) body: fn(&Subject) -> Checked,
}

/// The plugin under test.
#[derive(Clone, Debug)]
pub enum Source {
    /// A shared object that the gate accepts.
    File(PathBuf),
    /// A plugin that is linked into this program.
    BuiltIn {
        /// Its entry point.
        register: RegisterFn,
        /// The text of its manifest.
        manifest: String,
    },
}

/// What every check is given.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The plugin under test.
    pub plugin: Source,
    /// The index of the device to test.
    pub device: u32,
    /// The seed of everything random.
    pub seed: u64,
    /// The contents of the `--kernels` images, in any order. With none, the kit uses its own.
    pub kernels: Vec<Vec<u8>>,
    /// How long the check may take. Those that could go on for longer size themselves by it.
    pub time_limit: Duration,
    /// Whether the user chose the device, so that no other may be opened.
    pub is_alone: bool,
    /// Whether the device is not the one that the run is about, and has only the short pass.
    pub is_other_device: bool,
}

/// How a check ended, if it returned at all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The rules held.
    Pass,
    /// Nothing wrong was seen, but for the reason given a fault could have gone unseen.
    BestEffort(String),
    /// A should-rule was broken.
    Warn(Violation),
    /// A must-rule was broken.
    Fail(Violation),
    /// The check did not run, and why.
    Skip(Skip, String),
}

/// Why a check did not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Skip {
    /// There is no driver, or no such device. The run is incomplete.
    NoDevice,
    /// The kit has no image that the device accepts. The run is incomplete.
    NoKernels,
    /// The rule does not apply to this plugin. The run is none the worse.
    NotApplicable,
}

/// A broken rule. Its text may quote the plugin, and so hold any character.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    /// The id of the rule to blame.
    pub rule: String,
    /// What should have happened.
    pub expected: String,
    /// What did.
    pub actual: String,
    /// The last calls into the plugin before that.
    pub calls: Vec<String>,
}

/// What a run was made on, for the report. Its text comes from the plugin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    /// The ABI version agreed with the plugin.
    pub abi: String,
    /// The driver's name and version.
    pub driver: String,
    /// How many devices the plugin has.
    pub device_count: u32,
    /// The name of the device under test.
    pub device: String,
    /// Its instruction set.
    pub architecture: String,
    /// Which of the kit's images it takes, such as `gfx90a`; `supplied` for `--kernels`.
    pub kernels: Option<String>,
}

/// What the body of a check returns.
pub(crate) type Checked<T = ()> = Result<T, Stop>;

/// Why the body of a check ended early.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Stop {
    /// Without a `rule`, the check's first is to blame.
    Broken {
        rule: Option<String>,
        expected: String,
        actual: String,
        calls: Vec<String>,
    },
    Skip(Skip, String),
}

impl Stop {
    pub(crate) fn broken(expected: impl fmt::Display, actual: impl fmt::Display) -> Self {
        let (expected, actual) = (expected.to_string(), actual.to_string());
        trace::stop_in_debugger();
        Self::Broken { rule: None, expected, actual, calls: trace::last_calls() }
    }

    pub(crate) fn not_applicable(why: impl fmt::Display) -> Self {
        Self::Skip(Skip::NotApplicable, why.to_string())
    }

    /// Names the rule to blame, unless one has been named already.
    pub(crate) fn blame(mut self, id: &str) -> Self {
        if let Self::Broken { rule, .. } = &mut self {
            rule.get_or_insert_with(|| id.to_owned());
        }
        self
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Broken { expected, actual, .. } => write!(f, "expected {expected}; got {actual}"),
            Self::Skip(_, why) => f.write_str(why),
        }
    }
}

impl Check {
    /// Runs the plugin's code in this process, which may crash, hang or exit.
    ///
    /// The process must be fresh: it has not loaded the plugin, starts no thread meanwhile, and runs
    /// no other check afterwards. It must then end by `exit`, and fails the check unless that is
    /// clean: some checks leave their work to the exit handlers. A check may also fork.
    pub fn run(&self, setup: &Setup) -> Outcome {
        let subject = Subject::new(setup);
        let checked = self.applies_to(&subject).and_then(|()| (self.body)(&subject));
        match subject.finish(checked) {
            Ok(None) => Outcome::Pass,
            Ok(Some(doubt)) => Outcome::BestEffort(doubt),
            Err(Stop::Skip(skip, why)) => Outcome::Skip(skip, why),
            Err(Stop::Broken { rule, expected, actual, calls }) => {
                let rule = rule.unwrap_or_else(|| self.rules[0].to_owned());
                let level = rules::find(&rule).map(|rule| rule.level);
                let violation = Violation { rule, expected, actual, calls };
                match level {
                    Some(Level::Should) => Outcome::Warn(violation),
                    _ => Outcome::Fail(violation),
                }
            }
        }
    }

    fn applies_to(&self, subject: &Subject) -> Checked {
        let agreed = subject.claims()?.agreed;
        match rules::find(self.rules[0]) {
            Some(Rule { id, since, .. }) if *since > agreed => Err(Stop::not_applicable(format!(
                "{id} dates from ABI {since}, and the plugin serves {agreed}"
            ))),
            _ => Ok(()),
        }
    }
}

/// Asks the plugin for its driver and device, or says why it has none. Like a check, it runs the
/// plugin's code and needs a process of its own.
pub fn probe(setup: &Setup) -> Result<Probe, String> {
    Subject::new(setup).probe().map_err(|stop| stop.to_string())
}
