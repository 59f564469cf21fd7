//! `tenon explain`.

use anstyle::Style;
use anyhow::bail;
use tenon_conformance::checks;
use tenon_conformance::rules::{self, Evidence, Group, Rule};

use crate::Exit;
use crate::output::outln;

const HEADING: Style = Style::new().bold();
const WIDTH: usize = 78;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A rule such as POOL-05, a group such as POOL, or a check; with none, lists the groups
    rule: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let Some(id) = args.rule else {
        rules::groups().iter().for_each(|group| outln!("{:8} {}", group.id, group.title));
        return Ok(Exit::Good);
    };
    if let Some(rule) = rules::find(&id) {
        explain(rule);
    } else if let Some(group) = rules::find_group(&id) {
        outline(group);
    } else if let Some(check) = checks::find(&id) {
        paragraph(check.id, check.sentence);
        for rule in check.rules.iter().filter_map(|id| rules::find(id)) {
            outln!("");
            explain(rule);
        }
    } else if let Some(Group { id: group, .. }) =
        id.split(['-', '.']).next().and_then(rules::find_group)
    {
        let last = rules::all().iter().filter(|rule| rule.group() == group).count();
        bail!("there is no rule `{id}`; that group runs from {group}-01 to {group}-{last:02}");
    } else {
        let groups: Vec<_> = rules::groups().iter().map(|group| group.id.as_str()).collect();
        bail!("there is no rule `{id}`; the groups are {}", groups.join(", "));
    }
    Ok(Exit::Good)
}

fn paragraph(heading: &str, text: &str) {
    outln!("{HEADING}{heading}{HEADING:#}");
    wrap(text, WIDTH).lines().for_each(|line| outln!("  {line}"));
}

fn outline(group: &Group) {
    outln!("{}: {}", group.id, group.title);
    for rule in rules::all().iter().filter(|rule| rule.group() == group.id) {
        outln!("");
        paragraph(&format!("{} ({})", rule.id, rule.level), &rule.text);
    }
}

fn explain(rule: &Rule) {
    paragraph(&format!("{} ({}, since ABI {})", rule.id, rule.level, rule.since), &rule.text);
    let evidence = match rule.evidence {
        Evidence::Observed => "The kit observes it from outside the plugin:",
        Evidence::SelfReported => "The kit relies on the plugin's own counters:",
        Evidence::SimulatorOnly => "The kit cannot see it. A simulated driver can.",
        Evidence::HostTest => "It binds the host, not a plugin. The runtime's own tests show it.",
    };
    let sections: [(_, &str); 3] =
        [("Why", &rule.reason), ("How to meet it", &rule.advice), ("How it is tested", evidence)];
    for (heading, text) in sections {
        outln!("");
        paragraph(heading, text);
    }
    for check in checks::all().filter(|check| check.rules.contains(&rule.id.as_str())) {
        outln!("    {}", check.id);
    }
}

/// Breaks a paragraph into lines at its spaces.
pub fn wrap(text: &str, width: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < width) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.to_owned()),
        }
    }
    lines.join("\n")
}
