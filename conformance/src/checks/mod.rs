//! The checks, one module for each group of rules.

use crate::check::Check;

const GROUPS: &[&[Check]] = &[];

/// Every check, in the order of the rules.
pub fn all() -> impl Iterator<Item = &'static Check> {
    GROUPS.iter().copied().flatten()
}

/// The check with this id.
pub fn find(id: &str) -> Option<&'static Check> {
    all().find(|check| check.id == id)
}
