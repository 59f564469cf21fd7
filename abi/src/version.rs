//! ABI versions and their fingerprints.

use core::fmt;
use core::str::FromStr;

use crate::layouts::FINGERPRINTS;
use crate::{ABI_MAJOR, ABI_MINOR};

/// An ABI version, written `1.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// Different majors have only the bootstrap in common.
    pub major: u16,
    /// A later minor only appends.
    pub minor: u16,
}

impl Version {
    /// The newest version that this crate describes.
    pub const CURRENT: Self = Self::new(ABI_MAJOR, ABI_MINOR);

    /// The version `major.minor`.
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }

    /// A hash of this version's core types and constants in 16 hex digits, if it is known here.
    ///
    /// Two sides agree on a version only if their fingerprints of it are equal, which catches a
    /// build from unreleased or edited headers.
    pub const fn fingerprint(self) -> Option<&'static str> {
        if self.major == ABI_MAJOR && (self.minor as usize) < FINGERPRINTS.len() {
            Some(FINGERPRINTS[self.minor as usize])
        } else {
            None
        }
    }

    /// The version rule: the highest version from `oldest` up to `newest` that `self`, a host's
    /// version, also has, and for which `same_layout` holds.
    pub fn agree(
        self,
        oldest: Self,
        newest: Self,
        mut same_layout: impl FnMut(Self) -> bool,
    ) -> Option<Self> {
        if oldest.major != self.major || newest.major != self.major {
            return None;
        }
        (oldest.minor..=newest.minor.min(self.minor))
            .rev()
            .map(|minor| Self::new(self.major, minor))
            .find(|&version| same_layout(version))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The text was not of the form `1.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ParseVersionError;

impl fmt::Display for ParseVersionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an ABI version is MAJOR.MINOR, such as 1.0")
    }
}

impl core::error::Error for ParseVersionError {}

impl FromStr for Version {
    type Err = ParseVersionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // One spelling for each version, since versions are keys in a manifest's `layouts`.
        let number = |part: &str| match part.as_bytes() {
            [b'0'] | [b'1'..=b'9', ..] => part.parse().map_err(|_| ParseVersionError),
            _ => Err(ParseVersionError),
        };
        let (major, minor) = text.split_once('.').ok_or(ParseVersionError)?;
        Ok(Self::new(number(major)?, number(minor)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_has_one_spelling() {
        assert_eq!("1.10".parse(), Ok(Version::new(1, 10)));
        for text in
            ["", "1", "1.", ".1", "1.0.0", "01.0", "1.00", "+1.0", "1.+0", "1.65536", " 1.0"]
        {
            assert_eq!(text.parse::<Version>(), Err(ParseVersionError), "{text:?}");
        }
    }

    #[test]
    fn the_highest_common_minor_with_the_same_layout_is_agreed() {
        let v = |minor| Version::new(1, minor);
        assert_eq!(v(3).agree(v(1), v(5), |_| true), Some(v(3)));
        assert_eq!(v(3).agree(v(1), v(2), |_| true), Some(v(2)));
        assert_eq!(v(3).agree(v(1), v(5), |version| version != v(3)), Some(v(2)));
        assert_eq!(v(3).agree(v(1), v(5), |version| version == v(0)), None);
        assert_eq!(v(0).agree(v(1), v(5), |_| true), None);
        assert_eq!(Version::new(2, 3).agree(v(1), v(5), |_| true), None);
    }
}
