//! A range of plugin versions. A pre-release gets no benefit of the doubt, in either direction.

use std::fmt;
use std::str::FromStr;

use semver::{Comparator, Op, Version, VersionReq};
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

/// Comparisons that must all hold, such as `>=1.2, <2`.
#[derive(Clone, Debug)]
pub struct Range(VersionReq);

// By a visitor, so that a fault in a list has the line of its element, not of the list.
impl<'de> Deserialize<'de> for Range {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Text;
        impl Visitor<'_> for Text {
            type Value = Range;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Range, E> {
                text.parse().map_err(E::custom)
            }
        }
        input.deserialize_str(Text)
    }
}

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Cargo takes a bare 1.4.2 as "or any later 1.x", and most other tools as "exactly".
        if !text.split(',').all(|part| part.trim_start().starts_with(['=', '<', '>', '~', '^'])) {
            return Err(format!(
                "{text:?}: each version needs an operator, as in \"=1.4.2\" or \">=1.2, <2\""
            ));
        }
        text.parse().map(Self).map_err(|error| format!("{text:?}: {error}"))
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Range {
    /// A pre-release is allowed only by a range that names a pre-release of the same release.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.matches(version)
    }

    /// A pre-release is denied if it sorts within the range, or if its release does.
    pub fn denies(&self, version: &Version) -> bool {
        let Version { major, minor, patch, .. } = *version;
        // Naming the version itself excludes nothing, and makes `semver` compare it by order.
        let mut by_order = self.0.clone();
        let pre = version.pre.clone();
        let itself =
            Comparator { op: Op::Exact, major, minor: Some(minor), patch: Some(patch), pre };
        by_order.comparators.push(itself);
        by_order.matches(version) || self.0.matches(&Version::new(major, minor, patch))
    }
}
