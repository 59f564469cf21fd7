//! The short pass on each device but the one that the run is about.

use super::{Error, Plan, StopSignal, job};
use crate::check::Probe;
use crate::report::{Coverage, Entry, Finding, Outcome, Tested};

/// The short pass ends after it has failed on this many devices, of what may be thousands.
const MOST_FAILURES: usize = 8;

/// The line of the report for one device, which `probe` describes if the plugin did.
pub(super) fn tested(index: u32, probe: Option<&Probe>, coverage: Coverage) -> Tested {
    Tested {
        index,
        name: probe.map(|probe| probe.device.clone()),
        architecture: probe.map(|probe| probe.architecture.clone()),
        coverage,
        outcome: None,
        message: String::new(),
    }
}

/// Repeats the check of `entry` on each other device, in a process of its own. The first failure
/// becomes the entry's, unless it has one.
pub(super) fn test_others(
    plan: &Plan,
    entry: &mut Entry,
    count: u32,
    stop: &StopSignal,
) -> Result<Vec<Tested>, Error> {
    let check = crate::checks::find(entry.id).expect("an entry is that of a check");
    let others = (0..count.min(tenon_loader::MAX_DEVICES)).filter(|&it| it != plan.main_device());
    if !entry.output.is_empty() && !entry.output.ends_with('\n') {
        entry.output.push('\n');
    }
    let mut test = |index| -> Result<Tested, Error> {
        let probe = job::probe(plan, index, stop)?.ok();
        let mut other = job::check(plan, check, index, stop)?;
        let Finding { outcome, message, best_effort, .. } = other.finding.clone();
        let coverage = match outcome {
            Outcome::Skip => Coverage::NotOpened,
            Outcome::Pass if best_effort => Coverage::NoKernels,
            _ => Coverage::Short,
        };
        entry.seconds += other.seconds;
        let printed = other.output.lines().filter(|_| !outcome.is_bad());
        // After the text, so that the report still knows a log's level by how its line begins.
        entry.output.extend(printed.map(|line| format!("{line} [on device {index}]\n")));
        if outcome.is_bad() && !entry.finding.outcome.is_bad() {
            other.finding.message = format!("on device {index}, {message}");
            other.finding.expected.iter_mut().for_each(|it| *it += &format!(", on device {index}"));
            *entry = Entry { seconds: entry.seconds, ..other };
        }
        Ok(Tested { outcome: Some(outcome), message, ..tested(index, probe.as_ref(), coverage) })
    };
    let mut tested: Vec<Tested> = Vec::new();
    for index in others {
        if tested.iter().filter(|it| it.outcome.is_some_and(Outcome::is_bad)).count()
            == MOST_FAILURES
        {
            break;
        }
        tested.push(test(index)?);
    }
    Ok(tested)
}
