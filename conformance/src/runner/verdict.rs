//! Applies waivers to outcomes, and draws the verdict from them.

use super::select::concerns;
use crate::checks;
use crate::report::{Entry, Finding, Outcome, Reason, Report, Verdict};
use crate::waivers::Waiver;

fn covers(waiver: &Waiver, entry: &Entry) -> bool {
    let blamed = entry.finding.rule.as_deref();
    blamed.is_some_and(|rule| concerns(&waiver.scope, entry.id, &[rule]))
}

pub(super) fn waive(entry: &mut Entry, waivers: &[Waiver]) {
    if let Some(waiver) = waivers.iter().find(|waiver| covers(waiver, entry)) {
        let outcome = std::mem::replace(&mut entry.finding.outcome, Outcome::Waived);
        entry.waiver = Some(crate::report::Waiver { reason: waiver.reason.clone(), outcome });
    }
}

/// A waiver is stale when all of the checks that it concerns were chosen, it covered none, and each
/// passed or was skipped. It would hide the fault's return, so the checks that passed fail.
pub(super) fn fail_stale_waivers(entries: &mut [Entry], waivers: &[Waiver]) {
    let is_stale = |waiver: &&Waiver| {
        let harmless = |id| {
            entries.iter().find(|entry| entry.id == id).is_some_and(|Entry { finding, .. }| {
                matches!(finding.outcome, Outcome::Pass | Outcome::Skip)
                    && finding.missing.is_none()
                    && !finding.best_effort
            })
        };
        let mut concerned = checks::all().filter(|c| concerns(&waiver.scope, c.id, c.rules));
        !entries.iter().any(|entry| covers(waiver, entry)) && concerned.all(|c| harmless(c.id))
    };
    let stale: Vec<_> = waivers.iter().filter(is_stale).collect();
    for Waiver { scope, reason, line } in stale {
        let passed = entries.iter_mut().filter(|entry| entry.finding.outcome == Outcome::Pass);
        for entry in passed.filter(|entry| concerns(scope, entry.id, entry.rules)) {
            let message = format!("it passes, so remove the waiver of {scope} on line {line}");
            entry.finding = Finding::new(Outcome::Fail, message);
            entry.waiver =
                Some(crate::report::Waiver { reason: reason.clone(), outcome: Outcome::Pass });
        }
    }
}

/// `unknown_device` says why the plugin did not describe its device, if it did not.
pub(super) fn decide(report: &Report, unknown_device: Option<String>) -> (Verdict, Option<Reason>) {
    let findings = || report.checks.iter().map(|entry| &entry.finding);
    if findings().any(|finding| finding.outcome.is_bad()) {
        return (Verdict::Nonconformant, None);
    }

    let missing = |code| {
        let finding = findings().find(|finding| finding.missing.as_deref() == Some(code))?;
        Some(Reason::new(code, &finding.message))
    };
    let (ran, all) = (report.checks.len(), report.kit.checks);
    let filtered =
        || Reason::new(Reason::FILTERED, format!("the filter chose {ran} of {all} checks"));
    let unsure = report.checks.iter().filter(|entry| report.strict && entry.finding.best_effort);
    let unsure: Vec<_> = unsure.collect();
    let best_effort = || {
        let (first, count) = (unsure.first()?, unsure.len());
        let message = format!(
            "--strict does not accept a best-effort pass, and there are {count}; in {}, {}",
            first.id, first.finding.message
        );
        Some(Reason::new(Reason::BEST_EFFORT, message))
    };
    let incomplete = missing(Reason::NO_DEVICE)
        .or_else(|| missing(Reason::NO_KERNELS))
        .or_else(best_effort)
        .or_else(|| (ran < all).then(filtered))
        .or_else(|| unknown_device.map(|why| Reason::new(Reason::NO_DEVICE, why)));

    let mut waivers = report.checks.iter().filter_map(|entry| entry.waiver.as_ref());
    let verdict = match incomplete {
        Some(_) => Verdict::Incomplete,
        None if waivers.any(|waiver| waiver.outcome.is_bad()) => Verdict::ConformantWithWaivers,
        None => Verdict::Conformant,
    };
    (verdict, incomplete)
}
