//! A range of plugin versions. A pre-release gets no benefit of the doubt, in either direction.

use std::fmt;

use semver::{Comparator, Op, Version, VersionReq};
use serde::Deserialize;

/// Comparisons that must all hold, such as `>=1.2, <2`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Range(VersionReq);

impl TryFrom<String> for Range {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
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
