//! What a run of the kit found. Serialised, it is the document that `tenon conform --json` prints,
//! so a field may be added but never renamed or removed.

pub mod junit;

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of one run.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The version of this document's format.
    pub schema: u32,
    /// What the run shows about the plugin.
    pub verdict: Verdict,
    /// Why the verdict is not what the checks' outcomes alone would suggest.
    pub reason: Option<Reason>,
    /// What was checked.
    pub plugin: Plugin,
    /// What checked it.
    pub kit: Kit,
    /// The driver's name and version, in the plugin's words.
    pub driver: Option<String>,
    /// The device that the checks used.
    pub device: Option<Device>,
    /// What each device had: that one first, and then the others unless it was tested alone.
    pub devices: Vec<Tested>,
    /// Whether a best-effort pass makes the run incomplete.
    pub strict: bool,
    /// The seed of every random choice.
    pub seed: u64,
    /// The kernel images that were given, if any.
    pub kernels: Vec<Image>,
    /// The filters that chose the checks. Empty in a full run.
    pub filter: Vec<String>,
    /// How long the run took.
    pub seconds: f64,
    /// Each check that was chosen, in the kit's order.
    pub checks: Vec<Entry>,
}

impl Report {
    /// Whether every chosen check ran and none went wrong, in a run that left others out.
    pub fn passed_as_filtered(&self) -> bool {
        self.reason.as_ref().is_some_and(|reason| reason.code == Reason::FILTERED)
    }
}

/// What a run shows about a plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The whole kit ran, and no must-rule is broken.
    Conformant,
    /// The whole kit ran, and each broken must-rule is waived.
    ConformantWithWaivers,
    /// The gate refused the plugin, or a check failed, crashed or timed out.
    Nonconformant,
    /// Nothing failed, but part of the kit did not run.
    Incomplete,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why a plugin was refused, or a run is incomplete.
#[derive(Clone, Debug, Serialize)]
pub struct Reason {
    /// One of the gate's codes, or one of the constants here.
    pub code: String,
    /// The same for a person.
    pub message: String,
}

impl Reason {
    /// The plugin found no driver, or not the device that was asked for.
    pub const NO_DEVICE: &str = "no-device";
    /// The kit has no kernels that the device can run.
    pub const NO_KERNELS: &str = "no-kernels";
    /// The run is strict, and a check passed only as a best effort.
    pub const BEST_EFFORT: &str = "best-effort";
    /// Only some checks were chosen.
    pub const FILTERED: &str = "filtered";

    /// Pairs a code with its message.
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }
}

/// The plugin under test.
#[derive(Clone, Debug, Serialize)]
pub struct Plugin {
    /// Its file, unless it is built in.
    pub path: Option<String>,
    /// Its name, if its manifest could be read.
    pub name: Option<String>,
    /// Its own version, if its manifest could be read.
    pub version: Option<String>,
    /// The ABI version agreed with it, if it got that far.
    pub agreed_abi: Option<String>,
    /// The SHA-256 of its file, unless it is built in.
    pub sha256: Option<String>,
}

/// The kit that ran.
#[derive(Clone, Debug, Serialize)]
pub struct Kit {
    /// Its release.
    pub version: &'static str,
    /// The newest ABI that it knows.
    pub abi: String,
    /// How many checks a full run has.
    pub checks: usize,
}

/// A device, in the plugin's words.
#[derive(Clone, Debug, Serialize)]
pub struct Device {
    /// Its position among the plugin's devices.
    pub index: u32,
    /// The product's name.
    pub name: String,
    /// The instruction set.
    pub architecture: String,
    /// Which of the kit's images it takes, or `supplied` for the user's.
    pub kernels: Option<String>,
}

/// What one device had.
#[derive(Clone, Debug, Serialize)]
pub struct Tested {
    /// Its position among the plugin's devices.
    pub index: u32,
    /// The product's name, if the plugin gave it.
    pub name: Option<String>,
    /// The instruction set, if the plugin gave it.
    pub architecture: Option<String>,
    /// How much of the kit ran on it.
    pub coverage: Coverage,
    /// How its short pass went. The checks say how the full run did.
    pub outcome: Option<Outcome>,
    /// Why its short pass failed or fell short.
    pub message: String,
}

/// How much of the kit ran on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coverage {
    /// Every check that was chosen.
    Full,
    /// The short pass: open, copy, fill and launch.
    Short,
    /// The short pass without its launches, as there are no kernels for the device.
    NoKernels,
    /// Nothing, as the device declined to open.
    NotOpened,
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A file of kernels.
#[derive(Clone, Debug, Serialize)]
pub struct Image {
    /// Where it was read.
    pub path: String,
    /// The SHA-256 of its bytes.
    pub sha256: String,
}

/// One check in a report.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    /// The check's id.
    pub id: &'static str,
    /// What the check shows when it passes.
    pub title: &'static str,
    /// The rules that it tests.
    pub rules: &'static [&'static str],
    /// The index of the device on which it went as `finding` says.
    pub device: u32,
    /// How it went.
    #[serde(flatten)]
    pub finding: Finding,
    /// What the plugin printed and logged.
    pub output: String,
    /// The waiver that covers this check, or that is stale.
    pub waiver: Option<Waiver>,
    /// The shell command that repeats a check that went wrong, in a single process.
    pub rerun: Option<String>,
    /// How long it took.
    pub seconds: f64,
}

impl Entry {
    /// The group of the check's first rule, such as `POOL`.
    pub fn group(&self) -> &'static str {
        self.rules.first().map_or("", |rule| group(rule))
    }

    /// The labelled facts that explain the outcome, in the order in which they are shown.
    pub fn facts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Finding { outcome, message, expected, actual, .. } = &self.finding;
        // The message of a broken rule only repeats what was expected and what happened.
        let outcome = self.waiver.as_ref().map_or(*outcome, |waiver| waiver.outcome);
        let repeats = matches!(outcome, Outcome::Fail | Outcome::Warn);
        let facts = [
            ("what", (!repeats).then_some(message.as_str())),
            ("expected", expected.as_deref()),
            ("actual", actual.as_deref()),
            ("waiver", self.waiver.as_ref().map(|waiver| waiver.reason.as_str())),
        ];
        facts.into_iter().filter_map(|(label, text)| Some((label, text.filter(|t| !t.is_empty())?)))
    }
}

/// A waiver, as it bears on one check.
#[derive(Clone, Debug, Serialize)]
pub struct Waiver {
    /// Why the user accepts the failure.
    pub reason: String,
    /// The check's outcome without the waiver.
    pub outcome: Outcome,
}

/// The group of a rule: `POOL` for `POOL-05`.
pub fn group(rule: &str) -> &str {
    rule.split_once('-').map_or(rule, |(group, _)| group)
}

/// How one check went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The result in one word.
    pub outcome: Outcome,
    /// The same for a person. Empty for a plain pass.
    pub message: String,
    /// The rule to blame, for any outcome but a pass, a skip or a stale waiver.
    pub rule: Option<String>,
    /// What that rule demands.
    pub expected: Option<String>,
    /// What the plugin did.
    pub actual: Option<String>,
    /// The last calls into the plugin before the fault, oldest first.
    pub calls: Vec<String>,
    /// Whether the device lacks what the check needs to be sure of catching a fault.
    pub best_effort: bool,
    /// For a skip that makes the run incomplete: [`Reason::NO_DEVICE`] or [`Reason::NO_KERNELS`].
    pub missing: Option<String>,
}

impl Finding {
    pub(crate) fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        Self {
            outcome,
            message: message.into(),
            rule: None,
            expected: None,
            actual: None,
            calls: Vec::new(),
            best_effort: false,
            missing: None,
        }
    }
}

/// The result of one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// The plugin meets the rules.
    Pass,
    /// It breaks a should-rule.
    Warn,
    /// It breaks a must-rule, or passes in spite of a waiver.
    Fail,
    /// The process was killed by a signal, or the plugin made it exit.
    Crash,
    /// The process did not end within the time limit.
    Timeout,
    /// The check does not apply, or could not run.
    Skip,
    /// It went wrong, and a waiver says why.
    Waived,
}

impl Outcome {
    /// Whether this makes a plugin nonconformant.
    pub fn is_bad(self) -> bool {
        matches!(self, Self::Fail | Self::Crash | Self::Timeout)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
