//! The numbered rules, read from `abi/rules.toml`.

use std::fmt;
use std::sync::LazyLock;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use tenon_abi::Version;

/// The rules whose ids begin alike.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    /// Such as `POOL`.
    pub id: String,
    /// What its rules are about.
    pub title: String,
}

/// One requirement of the specification.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Such as `POOL-03`. Permanent.
    pub id: String,
    /// How strictly it binds.
    pub level: Level,
    /// The ABI version that it dates from.
    #[serde(deserialize_with = "version")]
    pub since: Version,
    /// How we know that it holds.
    pub evidence: Evidence,
    /// What is required, as one paragraph of Markdown.
    pub text: String,
    /// The fault that it prevents.
    pub reason: String,
    /// How to meet it.
    pub advice: String,
}

/// How strictly a rule binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// A plugin that breaks it does not conform.
    Must,
    /// A plugin that breaks it gets a warning.
    Should,
}

/// How we know that a rule holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// The kit sees it from outside the plugin.
    Observed,
    /// The kit relies on the plugin's own counters.
    SelfReported,
    /// Only a simulated driver can see it.
    SimulatorOnly,
    /// It binds the host, whose own tests show it.
    HostTest,
}

impl Rule {
    /// The id of its group.
    pub fn group(&self) -> &str {
        self.id.split_once('-').map_or(&self.id, |(group, _)| group)
    }

    /// Whether the kit checks it.
    pub fn is_checked(&self) -> bool {
        matches!(self.evidence, Evidence::Observed | Evidence::SelfReported)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Must => "must",
            Self::Should => "should",
        })
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Observed => "observed",
            Self::SelfReported => "self-reported",
            Self::SimulatorOnly => "simulator-only",
            Self::HostTest => "host-test",
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Book {
    group: Vec<Group>,
    rule: Vec<Rule>,
}

static BOOK: LazyLock<Book> = LazyLock::new(|| {
    toml::from_str(include_str!("../rules.toml")).expect("the built-in rules are well formed")
});

fn version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Version, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
}

/// Every group, in the order of the specification.
pub fn groups() -> &'static [Group] {
    &BOOK.group
}

/// The group with this id, in any case.
pub fn find_group(id: &str) -> Option<&'static Group> {
    groups().iter().find(|group| group.id.eq_ignore_ascii_case(id))
}

/// Every rule, in the order of the specification.
pub fn all() -> &'static [Rule] {
    &BOOK.rule
}

/// The rule with this id, in either case.
pub fn find(id: &str) -> Option<&'static Rule> {
    all().iter().find(|rule| rule.id.eq_ignore_ascii_case(id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_numbered_from_one_within_their_groups() {
        let numbered = groups().iter().flat_map(|group| {
            let count = all().iter().filter(|rule| rule.group() == group.id).count();
            (1..=count).map(|number| format!("{}-{number:02}", group.id))
        });
        let ids: Vec<_> = all().iter().map(|rule| rule.id.as_str()).collect();
        assert_eq!(ids, numbered.collect::<Vec<_>>());
    }

    #[test]
    fn every_rule_is_written_out_and_dates_from_a_known_version() {
        for rule in all() {
            assert!(rule.since <= Version::CURRENT, "{}", rule.id);
            for paragraph in [&rule.text, &rule.reason, &rule.advice] {
                assert!(paragraph.ends_with('.') && !paragraph.contains('\n'), "{}", rule.id);
            }
        }
    }
}
