//! The report for a person: what went wrong, and then a summary that fits one screen.

use std::collections::HashSet;

use anstyle::Style;
use serde_json::json;
use tenon_conformance::check::Check;
use tenon_conformance::report::{Coverage, Entry, Outcome, Report, Verdict};
use tenon_conformance::rules;
use tenon_loader::Candidate;

use crate::commands::explain::wrap;
use crate::output::{self, BAD, GOOD, Inert, NOTE, outln};
use crate::verdicts;

/// How many lines of a plugin's output are shown. The JSON and JUnit reports have more.
const OUTPUT_LINES: usize = 20;
const OUTPUT_COLUMNS: usize = 300;
/// More checks than this are counted in a heading, and not named.
const MOST_IDS: usize = 6;

pub fn list(checks: &[&Check], as_json: bool) -> anyhow::Result<()> {
    if as_json {
        let entry =
            |check: &&Check| json!({"id": check.id, "title": check.sentence, "rules": check.rules});
        return output::json(
            &json!({"schema": 1, "checks": checks.iter().map(entry).collect::<Vec<_>>()}),
        );
    }
    for Check { id, rules, sentence, .. } in checks {
        outln!("{id}  ({})\n    {sentence}", rules.join(", "));
    }
    Ok(())
}

pub fn report(report: &Report, candidate: &Candidate) {
    if candidate.is_accepted() {
        printed_while_passing(report);
        findings(report);
        subject(report, candidate);
        groups(report);
    } else {
        verdicts::print(candidate);
    }
    outln!("");
    verdict(report);
}

fn style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Pass => GOOD,
        _ if outcome.is_bad() => BAD,
        _ => NOTE,
    }
}

pub fn label(outcome: Outcome) -> String {
    let style = style(outcome);
    format!("{style}{:7}{style:#}", outcome.to_string())
}

/// Prints each line of `text` behind a margin, so that no line of a plugin's can pass for ours.
fn field(label: &str, text: &str) {
    for (index, line) in text.lines().enumerate() {
        outln!("  {:9} {}", if index == 0 { label } else { "" }, Inert(line));
    }
}

/// Mentions what the plugin printed where nothing went wrong, such as a validation layer's errors.
/// What it logged at the two chatty levels is left to the JSON report.
fn printed_while_passing(report: &Report) {
    const LINES: usize = 5;
    let is_notable = |line: &&str| {
        !(line.trim().is_empty() || line.starts_with("debug: ") || line.starts_with("info: "))
    };
    let passed = report.checks.iter().filter(|entry| entry.finding.outcome == Outcome::Pass);
    let printed: Vec<_> = passed.filter(|it| it.output.lines().any(|l| is_notable(&l))).collect();
    if printed.is_empty() {
        return;
    }
    let mut seen = HashSet::new();
    let lines = printed.iter().flat_map(|entry| entry.output.lines()).filter(is_notable);
    let lines: Vec<_> = lines.filter(|&line| seen.insert(line)).take(LINES + 1).collect();
    outln!("{NOTE}printed{NOTE:#} by the plugin in {}, which passed", ids(&printed));
    field("output", &lines.iter().take(LINES).map(|line| quoted(line)).collect::<String>());
    if lines.len() > LINES {
        field("", "[more is in the --json report]");
    }
    outln!("");
}

fn ids(entries: &[&Entry]) -> String {
    match entries {
        [..] if entries.len() > MOST_IDS => format!("{} checks", entries.len()),
        _ => entries.iter().map(|entry| entry.id).collect::<Vec<_>>().join(", "),
    }
}

/// Prints every check that has something to say. Those that say the same, as all do when a plugin
/// cannot start, are printed once.
fn findings(report: &Report) {
    let mut kinds: Vec<Vec<&Entry>> = Vec::new();
    for entry in report.checks.iter().filter(|entry| entry.facts().next().is_some()) {
        let same = |other: &Entry| {
            other.finding.outcome == entry.finding.outcome
                && other.facts().eq(entry.facts())
                && (entry.finding.rule.is_none() || other.output == entry.output)
        };
        match kinds.iter_mut().find(|kind| same(kind[0])) {
            Some(kind) => kind.push(entry),
            None => kinds.push(vec![entry]),
        }
    }
    kinds.sort_by_key(|kind| kind[0].finding.outcome.is_bad());

    for kind in &kinds {
        let first = kind[0];
        if matches!(first.finding.outcome, Outcome::Pass | Outcome::Skip) {
            outln!("{} {}", label(first.finding.outcome), ids(kind));
            field(
                if first.finding.best_effort { "but" } else { "because" },
                &first.finding.message,
            );
            if first.finding.best_effort && kind.len() > MOST_IDS {
                let all: Vec<_> = kind.iter().map(|entry| entry.id).collect();
                field("in", &wrap(&all.join(", "), 88));
            }
        } else {
            details(first);
            field("likewise", &ids(&kind[1..]));
            let mut blamed: Vec<_> =
                kind[1..].iter().filter_map(|it| it.finding.rule.as_deref()).collect();
            blamed.dedup();
            field("breaking", &wrap(&blamed.join(", "), 88));
        }
        outln!("");
    }
}

pub fn details(entry: &Entry) {
    outln!("{} {}", label(entry.finding.outcome), entry.id);
    field("check", entry.title);
    if let Some(rule) = entry.finding.rule.as_deref().and_then(rules::find) {
        field("rule", &wrap(&format!("{} ({}): {}", rule.id, rule.level, rule.text), 88));
    }
    entry.facts().for_each(|(label, text)| field(label, text));
    field("calls", &entry.finding.calls.join("\n"));
    field("output", &last_lines(&entry.output));
    if let Some(rerun) = &entry.rerun {
        field("debug", &format!("gdb --args {rerun}"));
    }
}

fn last_lines(output: &str) -> String {
    let hidden = output.lines().count().saturating_sub(OUTPUT_LINES);
    let note = (hidden > 0).then(|| "[earlier lines are in the --json report]\n".to_owned());
    note.into_iter().chain(output.lines().skip(hidden).map(quoted)).collect()
}

/// One line of a plugin's output, cut to fit.
fn quoted(line: &str) -> String {
    match line.char_indices().nth(OUTPUT_COLUMNS) {
        Some((end, _)) => format!("| {}...\n", &line[..end]),
        None => format!("| {line}\n"),
    }
}

fn subject(report: &Report, candidate: &Candidate) {
    let line = |label: &str, text: &str| outln!("{label:8} {}", Inert(text));
    line("plugin", &candidate.to_string());
    if let Some(hash) = &report.plugin.sha256 {
        line("sha256", hash);
    }
    line("driver", report.driver.as_deref().unwrap_or("none"));
    let device = report.device.as_ref();
    let device = device.map(|it| format!("{}: {} ({})", it.index, it.name, it.architecture));
    line("device", device.as_deref().unwrap_or("none"));
    let others: Vec<_> = report.devices.iter().filter(|it| it.coverage != Coverage::Full).collect();
    for alike in others.chunk_by(|a, b| (a.outcome, &a.message) == (b.outcome, &b.message)) {
        let indexes: Vec<_> = alike.iter().map(|device| device.index.to_string()).collect();
        let had = match (alike[0].coverage, alike[0].outcome) {
            (Coverage::NotOpened, _) => "not tested".into(),
            (Coverage::NoKernels, _) => "short pass without launches".into(),
            (_, Some(outcome)) if outcome.is_bad() => format!("{outcome} in the short pass"),
            _ => "short pass".into(),
        };
        let why = Some(&alike[0].message).filter(|message| !message.is_empty());
        let why = why.map(|message| format!(" ({message})")).unwrap_or_default();
        line("device", &format!("{}: {had}{why}", indexes.join(", ")));
    }
    line("kit", &format!("{}, ABI {}, seed {}", report.kit.version, report.kit.abi, report.seed));
}

/// The summary's row for a group. The extensions share one, so that the summary fits on a screen.
fn row_of(group: &str) -> &str {
    let is_extension = |it: &rules::Group| it.id == group && it.title.starts_with("Extension ");
    if rules::groups().iter().any(is_extension) { "EXT" } else { group }
}

fn groups(report: &Report) {
    outln!("");
    for group in rules::groups() {
        let entries = report.checks.iter().filter(|entry| row_of(entry.group()) == group.id);
        let entries: Vec<_> = entries.collect();
        if !entries.is_empty() {
            outln!("{:8} {:28} {}", group.id, group.title, tally(&entries));
        }
    }
}

/// Such as `5 pass (1 best effort), 2 fail`.
fn tally(entries: &[&Entry]) -> String {
    let mut outcomes: Vec<_> = entries.iter().map(|entry| entry.finding.outcome).collect();
    outcomes.sort();
    let unsure = entries.iter().filter(|entry| entry.finding.best_effort).count();
    let counts = outcomes.chunk_by(PartialEq::eq).map(|run| {
        let (count, outcome, style) = (run.len(), run[0], style(run[0]));
        match outcome {
            Outcome::Pass if unsure > 0 => {
                format!("{style}{count} pass{style:#} ({unsure} best effort)")
            }
            _ => format!("{style}{count} {outcome}{style:#}"),
        }
    });
    counts.collect::<Vec<_>>().join(", ")
}

fn verdict(report: &Report) {
    let style = match report.verdict {
        Verdict::Conformant => GOOD,
        Verdict::Nonconformant => BAD,
        Verdict::ConformantWithWaivers | Verdict::Incomplete => NOTE,
    };
    let verdict = format!("{style}{}{style:#}", report.verdict);
    if report.checks.is_empty() {
        return outln!("{verdict}: no check ran, since the gate does not accept this plugin");
    }
    let all: Vec<_> = report.checks.iter().collect();
    outln!("{verdict}: {} in {:.1} s", tally(&all), report.seconds);

    if let Some(reason) = &report.reason {
        outln!("  {}", Inert(&reason.message));
    }
    let bad = all.iter().filter(|entry| entry.finding.outcome.is_bad());
    if let Some(rule) = bad.filter_map(|entry| entry.finding.rule.as_deref()).next() {
        outln!("  `tenon explain {}` says why that rule exists and how to meet it", Inert(rule));
    }
}
